"""`doselab server`."""

from typing import Annotated, Literal

from typer import Option


def server(
    store: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="sqlite:///FILE or postgresql://USER@HOST/DATABASE, without a password. "
            "Default: MLFLOW_BACKEND_STORE_URI, else the store that a fit here would use.",
        ),
    ] = None,
    artifacts: Annotated[
        str | None, Option(metavar="PLACE", help="Proxy artifacts to this folder or s3://BUCKET/PREFIX.")
    ] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback it needs --auth.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 5000,
    url: Annotated[
        list[str] | None, Option(help="The address that users type, such as that of a TLS proxy. Repeatable.")
    ] = None,
    auth: Annotated[
        bool, Option("--auth", help="Require accounts. The first start needs MLFLOW_AUTH_ADMIN_PASSWORD.")
    ] = False,
    permission: Annotated[
        Literal["NO_PERMISSIONS", "READ", "EDIT"], Option(help="What an account may do with others' work.")
    ] = "READ",
    workers: Annotated[int, Option(min=1, help="Server processes.")] = 1,
) -> None:
    """Start MLflow's tracking server, and print a link to the runs."""
    from doselab.pipelines.report.terminal import tell
    from doselab.tracking.server.launch import choose_store, serve
    from doselab.tracking.server.settings import ServerSettings

    settings = ServerSettings(
        store=choose_store(store),
        artifacts=artifacts,
        host=host,
        port=port,
        urls=tuple(url or ()),
        auth=auth,
        permission=permission,
        workers=workers,
    )

    def announce(link: str) -> None:
        print(link, flush=True)
        tell(f"Ready. Clients set MLFLOW_TRACKING_URI={settings.public_urls[0]}. Ctrl-C stops the server.")

    tell(f"Starting MLflow on {settings.store}, with artifacts in {settings.artifact_root}")
    serve(settings, announce)

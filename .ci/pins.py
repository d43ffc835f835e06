"""Write requirements.txt and conda.yaml from the installed versions of what pyproject.toml asks for.

With --check, write nothing and fail if either file differs.
"""

import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
HEADER = "# Written by `make pins` from pyproject.toml.\n"
CONDA = "name: doselab\nchannels:\n  - conda-forge\ndependencies:\n  - python=3.11\n  - pip\n  - pip:\n"
# A GPU build of torch brings these, in versions that it pins itself.
GPU_PREFIXES = ("cuda-", "nvidia-", "triton")


def pins(wanted: list[str]) -> list[str]:
    """`name==version` for these requirements and all that they need."""
    queue, seen, found = [Requirement(line) for line in wanted], set(), {}
    while queue:
        requirement = queue.pop()
        name = canonicalize_name(requirement.name)
        if name.startswith(GPU_PREFIXES) or name == "pip":  # the installer is not ours to downgrade
            continue
        installed = distribution(name)
        found[name] = Version(installed.version).public
        if not requirement.specifier.contains(found[name], prereleases=True):
            sys.exit(f"{name} {found[name]} is installed, which is not {requirement}. Run `make pins`.")
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, installed.requires or [])
                queue += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return [f"{name}=={version}" for name, version in sorted(found.items())]


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    running = project["dependencies"] + project["optional-dependencies"]["team"]
    files = {
        "requirements.txt": "".join(
            f"{pin}\n" for pin in pins(running + project["optional-dependencies"]["dev"])
        ),
        # The project itself is left out: MLflow caches an environment by this list, and would run old code.
        "conda.yaml": CONDA + "".join(f"      - {pin}\n" for pin in pins(running)),
    }
    for name, text in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(HEADER + text)
        elif (ROOT / name).read_text() != HEADER + text:
            sys.exit(f"{name} has drifted from pyproject.toml. Run `make pins`.")


if __name__ == "__main__":
    main()

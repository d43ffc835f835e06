"""The folder through which doselab's environment and the peers' exchange samples and curves.

A sample is named by its contents, so a changed design or seed never meets an old curve.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

PEERS = ("causal_curve", "skcausal_direct", "skcausal_dr", "npdoseresponse_dr", "econml_spline")
ROOT = Path(__file__).resolve().parents[2]
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
OUT = ROOT / "out" / "peers"


def sample_folder(out, draw):
    digest = hashlib.sha256(b"".join(values.tobytes() for values in _arrays(draw).values()))
    return Path(out).resolve() / digest.hexdigest()[:20]


def write_sample(out, draw):
    folder = sample_folder(out, draw)
    if not (folder / "sample.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / "partial.npz", **_arrays(draw))
        (folder / "partial.npz").replace(folder / "sample.npz")
    return folder


def read_sample(folder):
    return dict(np.load(folder / "sample.npz"))


def write_fit(folder, peer, fit):
    partial = folder / f"{peer}.partial"
    partial.write_text(json.dumps(fit))
    partial.replace(folder / f"{peer}.json")


def read_fit(folder, peer):
    """Its `seconds` and either a `curve` or a `failure`; None when it has not run."""
    path = folder / f"{peer}.json"
    return json.loads(path.read_text()) if path.exists() else None


def _arrays(draw):
    return {"x": draw.sample.design, "t": draw.sample.dose, "y": draw.sample.outcome, "doses": draw.doses}

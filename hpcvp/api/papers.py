"""The paper's three absorbers, simulated, in one call."""

from pathlib import Path
from typing import Any

from hpcvp.api.running import Progress
from hpcvp.api.sampling import run
from hpcvp.ensemble.world import World, everyone
from hpcvp.files import configs_folder, refuse_foreign, write_atomically, write_json
from hpcvp.paper_cases.findings import PUBLISHED, WITH_RED_PAIR, paper_findings
from hpcvp.results.folder import CHECKPOINT, load_result

FINDINGS, HISTOGRAMS = "paper.json", "histograms.png"


def _spare_users_files(out: Path) -> None:
    if not any((out / key / CHECKPOINT).exists() for key in PUBLISHED):  # this is the first launch
        for name in (FINDINGS, HISTOGRAMS):
            refuse_foreign(out / name)


def _write_findings(out: Path) -> dict[str, Any]:
    from hpcvp.paper_cases.figure import two_histograms
    from hpcvp.results.report.style import rendered, styled

    results = {key: load_result(out / key) for key in PUBLISHED}
    with styled():
        write_atomically(out / HISTOGRAMS, *rendered(two_histograms(results[WITH_RED_PAIR]), ["png"]))
    found = paper_findings(results)
    write_json(out / FINDINGS, found)
    return found


def paper(
    out: str | Path,
    *,
    method: str = "mtm",
    progress: Progress | None = None,
    world: World | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Sample each into a folder under `out`, or resume. Returns the table and the findings, as in `paper.json`.

    The paper asks whether the optimiser is right about a model, so the models are sampled as written.
    """
    world = world or everyone()
    world.on_root(lambda: _spare_users_files(Path(out)))
    settings["as_written"] = True
    for key in PUBLISHED:
        config = configs_folder() / f"paper_{key}.toml"
        run(config, Path(out) / key, method=method, progress=progress, world=world, **settings)
    return world.on_root(lambda: _write_findings(Path(out)))

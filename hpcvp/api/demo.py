"""The demo, for any installation and any folder."""

from pathlib import Path
from typing import Any

from hpcvp.api.reporting import report
from hpcvp.api.running import Progress
from hpcvp.api.sampling import run
from hpcvp.ensemble.world import World, everyone
from hpcvp.files import configs_folder
from hpcvp.formats.text import write_beside

CONFIG = "demo.toml"


def demo(
    out: str | Path = "demo", *, progress: Progress | None = None, world: World | None = None, **settings: Any
) -> dict[str, Any]:
    """Put the demo's config in `out`, sample it there, and write its report. Returns the summary."""
    folder = Path(out)
    world = world or everyone()
    text = (configs_folder() / CONFIG).read_text("utf-8")
    config = world.on_root(lambda: write_beside(folder, [CONFIG], text))
    summary = run(config, folder, progress=progress, world=world, **settings)
    world.on_root(lambda: report(folder))
    return summary

"""``deferlab compare``."""

import json
from typing import TYPE_CHECKING

from deferlab.cli.options import Files, Json, exit_status, simulating

if TYPE_CHECKING:
    from deferlab.options import Options
    from deferlab.world.world import World


@simulating
def compare(files: Files, world: "World", options: "Options", as_json: Json = False) -> None:
    """Run the same DAGs in poke, reschedule and deferred mode, and say what to change."""
    from deferlab.analysis.comparison.compare import compare

    comparison = compare(files, world=world, **options)
    print(json.dumps(comparison.to_dict()) if as_json else comparison)
    raise exit_status(comparison.succeeded, comparison.unloaded)

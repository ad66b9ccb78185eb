"""A study's saved W&B workspace."""

import os
from importlib.util import find_spec
from typing import Any

from nadirlab.errors import UserError
from nadirlab.study.manifest import Manifest
from nadirlab.study.tracking import logged_in
from nadirlab.types import METRICS


def save_workspace(manifest: Manifest, project: str, entity: str | None) -> str:
    """Save it as a new view, which leaves the user's own views alone, and return its address."""
    if not find_spec("wandb_workspaces"):
        raise UserError("A dashboard needs an extra: pip install 'nadirlab[dashboards]'.")
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb
    from wandb.sdk.lib.service.service_connection import WandbApiFailedError

    if not logged_in():
        raise UserError(
            "A dashboard is built on W&B's server. Run `wandb login`, unset WANDB_MODE, and "
            "upload any offline runs with `wandb sync`. The study's report.html needs no account."
        )
    try:
        api = wandb.Api()
        entity = entity or api.settings["entity"] or api.default_entity
        return str(_workspace(manifest, project, str(entity)).save().url)
    except (wandb.Error, WandbApiFailedError) as error:
        raise UserError(
            f"W&B did not save the workspace: {error}\nCheck the connection, project= and "
            "entity=, and that the study's runs have been uploaded."
        ) from error


def _workspace(manifest: Manifest, project: str, entity: str) -> Any:
    """The study's runs by variant: the summary run's tables and plots, then scores and curves."""
    import wandb_workspaces.reports.v2.interface as panels
    import wandb_workspaces.workspaces as ws

    tables = ["verdicts", "scores", "comparisons", "effects", "classes"]
    by_variant: dict[str, Any] = {"groupby": panels.Config("variant"), "groupby_aggfunc": "mean"}
    sections: dict[str, list[Any]] = {
        "Tables": [panels.WeavePanelSummaryTable(table_name=f"tables/{name}") for name in tables],
        "Plots": [
            panels.MediaBrowser(media_keys=[f"plots/{name}"], num_columns=1)
            for name in ("forest", "seeds")
        ],
        "Test scores": [
            panels.BarPlot(
                title=label, metrics=[f"test/{metric}"], groupby_rangefunc="stddev", **by_variant
            )
            for metric, label in METRICS.items()
        ],
        "Learning curves": [
            panels.LinePlot(title=key, x="epoch", y=[key], groupby_rangefunc="minmax", **by_variant)
            for key in ("train/loss", "val/map50", "val/map50_95")
        ],
    }
    return ws.Workspace(
        name=manifest.name,
        entity=entity,
        project=project,
        sections=[ws.Section(name, shown, is_open=True) for name, shown in sections.items()],
        settings=ws.WorkspaceSettings(max_runs=len(manifest.cells) + 1),
        runset_settings=ws.RunsetSettings(
            # The library's own filter objects do not escape quotes.
            filters=f"Config('study') == {manifest.name!r}",
            groupby=[ws.Config("variant")],
        ),
    )

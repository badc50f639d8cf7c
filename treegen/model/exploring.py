"""The methods of `Model` that look at the nodes of its tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from treegen.arguments import checked
from treegen.hyperparameters import takes_hyperparameters
from treegen.model.base import ModelBase

if TYPE_CHECKING:
    import pandas as pd

    from treegen.tables.options import ReadOptions


class Exploring(ModelBase):
    """The figures and the best splits at each node."""

    @checked
    def nodes(
        self,
        data: Any,
        holdout: Any = None,
        options: ReadOptions | None = None,
        *,
        target: Any = None,
        output: str | None = None,
        positive: Any = None,
        holdout_target: Any = None,
    ) -> pd.DataFrame:
        """Return each node's `condition`, `rows` and `rate`, or in a regression `mean`, in file order.

        The index holds the nodes' names: branch numbers from 1, such as "2.1", and "" for the root. Without
        true values the rates are NaN. Of more than two classes and no `positive`, a node's rate is of its
        commonest class, which the column `class` names.

        Args:
            data: The training rows.
            holdout: Other rows, which add `holdout_rows`, and `holdout_rate` or `holdout_mean`.
            options: How to read a table file.
            target: The true value of each row; or their column in `data`, if not named as the output is.
            output: Which of several outputs.
            positive: The class that rates are of. Of two, the default is that of `evaluate`.
            holdout_target: The true value of each row of `holdout`, if that has no column of them.

        Examples:
            >>> load("examples/golf.rules").nodes("examples/golf.csv").loc[["", "1"], "rows"].tolist()
            [14, 5]
        """
        from treegen.shaping.listing import nodes_frame

        bench = self._workbench(data, target, options, output, holdout, positive, holdout_target)
        return nodes_frame(bench, self.program)

    @takes_hyperparameters()
    @checked
    def splits(
        self,
        data: Any,
        node: str = "",
        options: ReadOptions | None = None,
        *,
        target: Any = None,
        output: str | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Rank each column's best split at a node, as `fit` would under the file's recipe.

        Each row has a `feature`, a `test` that `split` takes, and its `gain`. `rows_1` and `rate_1`, or in
        a regression `mean_1`, are of the rows that pass the test, and `rows_2` and `rate_2` of the others.

        Args:
            data: The training rows.
            node: Its name, as `nodes` lists it.
            options: How to read a table file.
            target: The true value of each row; or their column in `data`, if not named as the output is.
            output: Which of several outputs.
            {hyperparameters}

        Examples:
            >>> load("examples/golf.rules").splits("examples/golf.csv", "").feature.tolist()
            ['outlook', 'humidity', 'wind', 'temperature']
        """
        from treegen.shaping.listing import splits_frame

        bench = self._workbench(data, target, options, output, positive=settings.get("positive"))
        return splits_frame(bench, self.program, node, settings)

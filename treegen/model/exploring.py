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

        The result is a data frame, indexed by node name. A name is a path of branch numbers such as "2.1",
        and the root is "". Without true values, the rates are NaN. With over two classes and no `positive`,
        the rate is the share of the node's majority class, which is in the column `class`.

        Args:
            data: The training rows.
            holdout: Other rows, which add `holdout_rows`, and `holdout_rate` or `holdout_mean`.
            options: How to read a table file.
            target: The true values, or the name of their column. The default is the output's name.
            output: The output to use, if the model has several.
            positive: The class whose rate is shown. With two classes, the default is as in `evaluate`.
            holdout_target: The true values for `holdout`, if they are not one of its columns.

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

        The result is a data frame with `feature`, `gain` and a `test` that you can pass to `split`.
        `rows_1` and `rate_1` describe the rows that pass the test, and `rows_2` and `rate_2` the others.
        A regression has `mean_1` and `mean_2` in place of the rates.

        Args:
            data: The training rows.
            node: The node's name, such as "2.1". `nodes` lists the names.
            options: How to read a table file.
            target: The true values, or the name of their column. The default is the output's name.
            output: The output to use, if the model has several.
            {hyperparameters}

        Examples:
            >>> load("examples/golf.rules").splits("examples/golf.csv", "").feature.tolist()
            ['outlook', 'humidity', 'wind', 'temperature']
        """
        from treegen.shaping.listing import splits_frame

        bench = self._workbench(data, target, options, output, positive=settings.get("positive"))
        return splits_frame(bench, self.program, node, settings)

"""Between dense tables and compressed sparse rows."""

from typing import Any

import numpy as np
import scipy.sparse


def compress(table: Any) -> scipy.sparse.csr_array:
    """As `csr_array(table)`, several times faster. A sparse table is returned as it is."""
    if scipy.sparse.issparse(table):
        return table
    cells = np.flatnonzero(table != 0)
    starts = np.searchsorted(cells, np.arange(len(table) + 1) * table.shape[1])
    index = np.int32 if table.size < 2**31 else np.int64  # much of scikit-learn takes only int32
    columns = (cells % table.shape[1]).astype(index)
    return scipy.sparse.csr_array(
        (table.ravel()[cells], columns, starts.astype(index)), table.shape
    )


def dense(table: Any) -> np.ndarray:
    return table.toarray() if scipy.sparse.issparse(table) else table

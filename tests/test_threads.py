import os
import subprocess
import sys

import numpy as np

from orbifield._threads import kept_by_thread, map_ordered

LATE_LIBRARY = """
from threadpoolctl import threadpool_info
from orbifield._threads import kept_by_thread, blas_threads

with blas_threads(3):
    import scipy.linalg
    print({pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"})
"""


def test_the_limit_holds_for_a_library_that_is_imported_under_it():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    found = subprocess.check_output([sys.executable, "-c", LATE_LIBRARY], env=environment)
    assert found.strip() in (b"{3}", b"set()")  # Apple's BLAS has no such setting


def test_scratch_is_kept_until_its_size_changes_and_threads_never_share_it():
    scratch = kept_by_thread(np.empty)
    first = scratch(3)
    assert scratch(3) is first
    assert all(other is not first for other in map_ordered(scratch, [3, 3], 2))
    assert len(scratch(4)) == 4

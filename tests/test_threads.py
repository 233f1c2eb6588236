import os
import subprocess
import sys

LATE_LIBRARY = """
from threadpoolctl import threadpool_info
from orbifield._threads import blas_threads

with blas_threads(3):
    import scipy.linalg
    print({pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"})
"""


def test_the_limit_holds_for_a_library_that_is_imported_under_it():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    found = subprocess.check_output([sys.executable, "-c", LATE_LIBRARY], env=environment)
    assert found.strip() in (b"{3}", b"set()")  # Apple's BLAS has no such setting

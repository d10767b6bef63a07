import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def one_blas_thread():
    """Test processes run side by side, and the matrices are small."""
    with threadpool_limits(1, "blas"):
        yield

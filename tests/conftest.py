import pytest
from hypothesis import settings

pytest.register_assert_rewrite("agreement")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

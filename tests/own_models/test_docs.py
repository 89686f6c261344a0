import re

from tests.own_models.project import EXAMPLE
from tests.servers import ROOT


def test_the_pages_code_is_the_example_projects():
    page = (ROOT / "docs" / "own-models.md").read_text()
    blocks = re.findall(r"```python\n# (\S+)\n(.*?)\n```", page, re.DOTALL)
    assert len(blocks) == page.count("```python") > 0
    for name, code in blocks:
        assert code in (EXAMPLE / name).read_text(), name

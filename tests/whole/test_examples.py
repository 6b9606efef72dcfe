import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_od_matrix_adds_up_to_the_expanded_survey(capsys):
    runpy.run_path(str(EXAMPLES / "od_matrix.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith("3,000,000 simulated trips")

import pytest
from pyscipopt import Model

from mipsvm import instances
from mipsvm.cli import main
from mipsvm.miqp import write_model


def scip_optimum(path):
    model = Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    assert model.getStatus() == "optimal"
    return model.getObjVal()


@pytest.fixture
def data(tmp_path):
    """The hand-checked instance, under names that mean something in LP and MPS files."""
    path = tmp_path / "ENDATA end.csv"
    path.write_text(
        'bag,label,x: <= 1 *\\\n"a\nend",1,4\n"a\nend",1,-10\nθ bounds,1,2\nθ bounds,1,-1\nRHS,-1,0\n',
        encoding="utf-8",
    )
    return [str(path), "--problem", "2", "-C", "10"]


@pytest.mark.parametrize("format", ["lp", "mps"])
@pytest.mark.parametrize("name", ["p1-rbf", "p2-ragged", "p3-ragged", "p4-plane"])
def test_scip_reads_the_file_back_and_gets_the_optimum(name, format, tmp_path):
    instance, path = instances.load(name), tmp_path / f"model.{format}"
    with path.open("w") as file:
        write_model(instance.problem, file, format)
    assert scip_optimum(path) == pytest.approx(instance.optimum, rel=1e-5)


@pytest.mark.parametrize("file", ["model.lp", "model.mps"])
def test_the_users_names_cannot_break_the_file(data, file, tmp_path):
    assert main(["export", *data, "--out", str(tmp_path / file)]) == 0
    assert scip_optimum(tmp_path / file) == pytest.approx(0.5, rel=1e-5)


def test_without_a_file_the_model_goes_to_standard_output(data, tmp_path, capsys):
    assert main(["export", *data, "--format", "MPS"]) == 0
    (tmp_path / "model.mps").write_text(capsys.readouterr().out)
    assert scip_optimum(tmp_path / "model.mps") == pytest.approx(0.5, rel=1e-5)


def test_an_unknown_ending_is_refused(data, tmp_path, capsys):
    assert main(["export", *data, "--out", str(tmp_path / "model.txt")]) != 0
    assert ".lp or .mps" in capsys.readouterr().err
    assert not (tmp_path / "model.txt").exists()


def test_a_badly_scaled_model_comes_with_a_warning(data, capsys):
    assert main(["export", *data, "--upper-bound", "1e9"]) == 0
    assert "badly scaled" in capsys.readouterr().err


@pytest.mark.parametrize("file", ["model.lp", "model.mps"])
def test_gurobi_and_cplex_read_the_file_too(data, file, tmp_path):
    gurobipy, cplex = pytest.importorskip("gurobipy"), pytest.importorskip("cplex")
    path = str(tmp_path / file)
    assert main(["export", *data, "--out", path]) == 0
    first, second = gurobipy.read(path), cplex.Cplex(path)
    first.optimize()
    second.solve()
    assert [first.ObjVal, second.solution.get_objective_value()] == pytest.approx([0.5, 0.5], rel=1e-4)

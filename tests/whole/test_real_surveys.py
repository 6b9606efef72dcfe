"""Files as agencies hand them out, with no cleaning."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm

pytestmark = pytest.mark.filterwarnings("ignore:Left out of the model", "ignore:.*far outside")


def assert_in_range(drawn, real):
    for name, cells in drawn.items():
        values = cells.dropna()
        if values.dtype.kind in "ifM":
            held = (
                pd.to_datetime(real[name]) if values.dtype.kind == "M" else real[name].astype(float)
            )
            assert values.between(held.min(), held.max()).all(), name
        else:
            assert values.astype(str).isin(real[name].astype(str).unique()).all(), name


def assert_shares(drawn, real, names, tolerance):
    for name in names:
        made, held = (table[name].value_counts(normalize=True) for table in (drawn, real))
        assert made.sub(held, fill_value=0).abs().max() < tolerance, name


def test_sao_paulo(data_folder, tmp_path):
    text = pd.read_csv(data_folder / "surveys" / "saopaulo_1997.csv.gz", dtype=str)
    text[pd.factorize(text["household_id"])[0] % 4 == 0].to_csv(
        path := tmp_path / "quarter.csv", index=False
    )
    real = pd.read_csv(path)
    drawn = mdcrbm.RBM().fit(path, weight="weight", group="household_id").sample(500_000, seed=0)
    assert_in_range(drawn.drop(columns=["depart", "arrive"]), real)
    depart, arrive = (
        pd.to_timedelta(drawn[n] + ":00").dt.seconds // 60 for n in ("depart", "arrive")
    )
    assert ((arrive - depart) % 1440 == drawn["duration_min"]).all()
    for end in ("origin", "dest"):
        areas = real.groupby(f"{end}_zone")[f"{end}_ucod"].first()
        assert (drawn[f"{end}_zone"].map(areas) == drawn[f"{end}_ucod"]).all()

    totals = real.groupby("mode")["weight"].sum()
    assert (drawn["mode"].value_counts(normalize=True) - totals / totals.sum()).abs().max() < 0.005
    within = np.average(real["origin_zone"] == real["dest_zone"], weights=real["weight"])
    assert (drawn["origin_zone"] == drawn["dest_zone"]).mean() == pytest.approx(within, abs=0.01)
    means = (real["duration_min"] * real["weight"]).groupby(real["mode"]).sum() / totals
    ratios = drawn.groupby("mode")["duration_min"].mean() / means
    # Rarer modes are pulled towards the others.
    np.testing.assert_allclose(ratios[real["mode"].value_counts() >= 2000], 1, atol=0.06)


def test_montreal(data_folder):
    path = data_folder / "surveys" / "montreal_2017.csv"
    drawn = mdcrbm.RBM().fit(path).sample(100_000, seed=0)
    assert_in_range(drawn, pd.read_csv(path))
    assert ((drawn["endtime"] - drawn["starttime"]).dt.total_seconds() == drawn["duration_s"]).all()
    speeds = 3.6 * drawn["distance_m"] / drawn["duration_s"]
    np.testing.assert_allclose(drawn["avg_speed_kmh"], speeds, atol=0.00501)


def test_uncleaned_taxi_trips(data_folder, tmp_path):
    whole = pd.read_parquet(data_folder / "surveys" / "taxi_2021-01.parquet")
    whole[::8].to_parquet(path := tmp_path / "eighth.parquet", index=False)
    drawn, real = mdcrbm.RBM().fit(path).sample(100_000, seed=0), pd.read_parquet(path)
    assert_in_range(drawn, real)
    assert (drawn.isna().mean() <= real[drawn.columns].isna().mean() + 0.01).all()
    assert_shares(drawn, real, ["PULocationID", "DOLocationID"], 0.01)
    assert (drawn["lpep_dropoff_datetime"] >= drawn["lpep_pickup_datetime"]).all()


def nearest_distances(rows, others):
    return np.array([(others != row).sum(axis=1).min() for row in rows])


def test_a_wide_survey_does_not_leak(data_folder, tmp_path):
    real = pd.read_csv(data_folder / "surveys" / "nhts_2022.csv.gz", dtype=str)
    seen = pd.factorize(real["houseid"])[0] % 2 == 0
    real[seen].to_csv(tmp_path / "half.csv", index=False)
    model = mdcrbm.RBM().fit(tmp_path / "half.csv")
    assert (model._fitted.model.pool_weights**2).mean() <= 1.5  # heated chains need a large shift
    drawn = model.sample(12_000, seed=0)
    assert len(drawn.columns) == 42
    assert_in_range(drawn, real[seen])

    both = pd.concat(
        [real[drawn.columns].astype(drawn.dtypes.replace({np.dtype(int): float})), drawn]
    )
    codes = both.apply(
        lambda c: pd.factorize(c if c.nunique() <= 100 else pd.qcut(c, 100, duplicates="drop"))[0]
    )
    real_codes, drawn_codes = np.split(codes.to_numpy(np.int16), [len(real)])
    size = min(seen.sum(), (~seen).sum())
    near, far = (nearest_distances(drawn_codes, real_codes[half][:size]) for half in (seen, ~seen))
    assert near.min() > 0
    assert np.mean((near < far) + (near == far) / 2) <= 0.55


@pytest.mark.parametrize(
    "name", ["chicago_shuffled", "france_2008", "saopaulo_1997", "victoria_2012"]
)
def test_an_agency_file_fits_and_fills_its_own_gaps(data_folder, name):
    path = data_folder / "agency_files" / f"{name}.csv"
    model = mdcrbm.RBM().fit(path)
    drawn = model.sample(10_000, seed=0)
    assert len(drawn.columns) > 40
    filled = model.impute(path, seed=0, unseen="missing")[drawn.columns]
    for table in (drawn, filled):
        assert set(table.columns[table.isna().any()]) <= set(model.skips)
    np.testing.assert_allclose(drawn.isna().mean(), filled.isna().mean(), atol=0.04)
    labels = [name for name in drawn if drawn[name].dtype.kind == "O" and name not in model.skips]
    assert_shares(drawn, filled, labels, 0.05)

import shutil

import numpy as np
import pytest
import SimpleITK as sitk

import shapeprior
from shapeprior import InputError, segment_many
from shapeprior.batch import run as batch_module
from Testing.helpers import Report, blank_scan, dice, rows_of, voxels, write_cases


@pytest.fixture(scope="module")
def finished(bean_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    segment_many(bean_model, write_cases(folder, 4)[0], folder / "out")
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """A finished batch, moved to another place with new file times."""
    shutil.copytree(finished, tmp_path / "study", copy_function=shutil.copy)
    return tmp_path / "study" / "images", tmp_path / "study" / "out"


def masks_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.nii.gz")}


def statuses(batch):
    return [row.status for row in batch.rows]


def correct(path):
    sitk.WriteImage(sitk.BinaryErode(sitk.ReadImage(path)), path)
    return path.read_bytes()


def test_every_scan_gets_a_mask_a_row_and_a_picture_least_certain_first(finished):
    rows = rows_of(finished / "out" / "results.csv")
    assert [row["case"] for row in rows] == [f"case_{number}" for number in range(4)]
    for row in rows:
        mask = finished / "out" / f"{row['case']}.nii.gz"
        assert dice(mask, finished / "labels" / mask.name) > 0.8
        assert float(row["volume_ml"]) == pytest.approx(voxels(mask).sum() / 1000, rel=1e-3)
    shown = [caption.split(":")[0] for caption in Report(finished / "out" / "report.html").captions]
    assert shown == [row["case"] for row in sorted(rows, key=lambda row: float(row["quality"]))]


def test_bad_scans_stop_nothing_and_their_messages_stay_out_of_the_shared_page(bean_model, study):
    images, out = study
    (images / "a_broken.nii.gz").write_bytes((images / "case_0.nii.gz").read_bytes()[:999])
    blank_scan(images / "b_blank.nii.gz")
    (out / "case_3.nii.gz").unlink()
    batch = segment_many(bean_model, images, out)
    assert statuses(batch) == ["failed", "not found", "done", "done", "done", "done"]
    assert sorted(masks_in(out)) == [f"case_{number}.nii.gz" for number in range(4)]
    assert "a_broken.nii.gz" in rows_of(batch.table)[0]["message"]
    assert "a_broken" in Report(batch.report).text and "a_broken.nii.gz" not in Report(batch.report).text


def test_a_second_run_skips_by_content(bean_model, study):
    images, out = study
    scan = sitk.ReadImage(images / "case_0.nii.gz")
    scan.SetMetaData("descrip", "saved again")
    sitk.WriteImage(scan, images / "case_0.nii.gz")
    shutil.copy(images / "case_2.nii.gz", images / "case_1.nii.gz")
    before = masks_in(out)

    batch = segment_many(shapeprior.load_model(bean_model), images, out)
    assert (statuses(batch), batch.skipped) == (["done", "failed", "done", "done"], 3)
    assert "`overwrite=True`" in batch.rows[1].message and masks_in(out) == before

    assert segment_many(bean_model, images, out, overwrite=True).skipped == 3
    assert dice(out / "case_1.nii.gz", out / "case_2.nii.gz") == 1


@pytest.mark.parametrize(("shift_mm", "status"), [(1e-5, "done"), (0.1, "failed")])
def test_the_last_digits_of_a_header_do_not_make_another_scan(bean_model, study, shift_mm, status):
    images, out = study
    scan = sitk.ReadImage(images / "case_0.nii.gz")
    scan.SetOrigin([position + shift_mm for position in scan.GetOrigin()])
    sitk.WriteImage(scan, images / "case_0.nii.gz")
    batch = segment_many(bean_model, [images / "case_0.nii.gz"], out)
    assert (statuses(batch), batch.skipped) == ([status], status == "done")


def test_the_same_point_written_another_way_is_no_new_work(bean_model, finished, tmp_path):
    scans = [finished / "images" / "case_0.nii.gz"]
    segment_many(bean_model, scans, tmp_path, inside=[(0, 1, 0)], seed=2)
    assert segment_many(bean_model, scans, tmp_path, inside=[(0.0, -1.0, 0.0)], ras=True, seed=np.int64(2)).skipped == 1
    assert statuses(segment_many(bean_model, scans, tmp_path, outside=[(0, 1, 0)], seed=2)) == ["failed"]


@pytest.mark.parametrize("settings", [{"side": "up"}, {"side": "left"}, {"energy": "magic"}, {"surface": "obj"}])
def test_a_wrong_option_is_refused_before_any_scan_is_read(bean_model, finished, tmp_path, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        segment_many(bean_model, finished / "images", tmp_path, **settings)
    assert not list(tmp_path.iterdir())


def test_other_settings_are_new_work_and_one_case_keeps_the_others_rows(bean_model, study):
    images, out = study
    before = masks_in(out)
    batch = segment_many(bean_model, [images / "case_0.nii.gz"], out, refine=False, overwrite=True)
    assert [name for name, content in masks_in(out).items() if content != before[name]] == ["case_0.nii.gz"]
    assert len(rows_of(batch.table)) == len(Report(batch.report).captions) == 4


@pytest.mark.parametrize("settings", [{}, {"overwrite": True, "seed": 5}])
def test_a_corrected_mask_is_kept_and_measured(bean_model, study, settings):
    images, out = study
    corrected = correct(out / "case_0.nii.gz")
    (row,) = segment_many(bean_model, [images / "case_0.nii.gz"], out, **settings).rows
    assert (out / "case_0.nii.gz").read_bytes() == corrected
    assert (row.status, row.volume_ml) == ("corrected", voxels(out / "case_0.nii.gz").sum() / 1000)


def test_a_correction_outlives_a_run_in_which_its_scan_was_unreadable(bean_model, study):
    images, out = study
    corrected, scan = correct(out / "case_0.nii.gz"), (images / "case_0.nii.gz").read_bytes()
    for content, status in ((b"", "failed"), (scan, "corrected")):
        (images / "case_0.nii.gz").write_bytes(content)
        assert statuses(segment_many(bean_model, images, out, overwrite=True))[0] == status
    assert (out / "case_0.nii.gz").read_bytes() == corrected


def test_a_run_stopped_between_its_record_and_its_mask_goes_on(bean_model, study, monkeypatch):
    images, out = study
    scans, old = [images / "case_0.nii.gz"], masks_in(out)["case_0.nii.gz"]

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batch_module, "write_bytes", interrupt)
        segment_many(bean_model, scans, out, refine=False, overwrite=True)
    assert statuses(segment_many(bean_model, scans, out, refine=False)) == ["done"]
    assert masks_in(out)["case_0.nii.gz"] != old


def test_labels_and_scans_are_never_lost_to_the_output(bean_model, study):
    images, labels = study[0], study[0].with_name("labels")
    before = masks_in(images), masks_in(labels)
    with pytest.raises(InputError, match="`overwrite=True`"):
        segment_many(bean_model, images, labels)
    with pytest.raises(InputError, match="input"):
        segment_many(bean_model, images, images, overwrite=True)
    assert (masks_in(images), masks_in(labels)) == before and len(list(labels.iterdir())) == 4


def test_two_scans_with_one_name_each_get_a_mask(bean_model, finished, tmp_path):
    scans = [tmp_path / site / "t1.nii.gz" for site in ("north", "south")]
    for number, scan in enumerate(scans):
        scan.parent.mkdir()
        shutil.copy(finished / "images" / f"case_{number}.nii.gz", scan)
    masks = segment_many(bean_model, scans, tmp_path / "out").masks.values()
    assert [dice(mask, finished / "out" / f"case_{number}.nii.gz") for number, mask in enumerate(masks)] == [1, 1]


def test_masks_kept_among_the_scans_are_not_taken_for_scans(bean_model, study):
    images, out = study
    assert segment_many(bean_model, images, shutil.move(out, images / "masks")).skipped == 4
    assert len(masks_in(images / "masks")) == 4


def test_a_name_stays_text(bean_model, finished, tmp_path):
    scan = shutil.copy(finished / "images" / "case_0.nii.gz", tmp_path / "=1+1 &amp; 海马.nii.gz")
    batch = segment_many(bean_model, [scan], tmp_path / "out")
    assert Report(batch.report).captions[0].startswith("=1+1 &amp; 海马:")
    assert not rows_of(batch.table)[0]["case"].startswith("=")


@pytest.mark.slow
def test_parallel_masks_are_identical_to_serial_ones(bean_model, finished, tmp_path, monkeypatch):
    monkeypatch.chdir(finished)
    segment_many(bean_model, "images", tmp_path, jobs=2)
    assert masks_in(tmp_path) == masks_in(finished / "out")


@pytest.mark.slow
def test_dask_masks_are_identical_though_a_worker_is_killed_midway(bean_model, finished, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster:
        busy = []

        def kill_a_busy_worker(update):
            if update.fraction > 0 and not busy:
                busy.extend(worker.name for worker in cluster.scheduler.workers.values() if worker.processing)
                cluster.workers[busy[0]].process.process.kill()

        batch = segment_many(
            bean_model, finished / "images", tmp_path, dask=cluster.scheduler_address, progress=kill_a_busy_worker
        )
    assert busy and statuses(batch) == ["done"] * 4
    assert masks_in(tmp_path) == masks_in(finished / "out")


@pytest.mark.slow
def test_a_cancelled_parallel_run_lists_what_it_finished(bean_model, finished, tmp_path):
    def cancel(update):
        if update.fraction > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        segment_many(bean_model, finished / "images", tmp_path, jobs=2, progress=cancel)
    assert [f"{row['case']}.nii.gz" for row in rows_of(tmp_path / "results.csv")] == list(masks_in(tmp_path))
    assert segment_many(bean_model, finished / "images", tmp_path).skipped == 1

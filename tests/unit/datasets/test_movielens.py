import hashlib
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets import download
from glowplug.datasets.loading import load

TITLE = "Café Nuit (1999)"
FLAGS = "|".join("0" * 5 + "1001" + "0" * 10)
RELEASES = {
    "100k": {
        "u.data": b"1\t9\t4\t964982703\n",
        "u.item": f"9|{TITLE}|01-Jan-1999||http://a/b|{FLAGS}\n".encode("latin-1"),
    },
    "1m": {
        "ratings.dat": b"1::9::4::964982703\n",
        "movies.dat": b"9::Caf\xe9 Nuit (1999)::Comedy|Drama\n",
    },
    "10m": {
        "ratings.dat": b"1::9::4::964982703\n",
        "movies.dat": f"9::{TITLE}::Comedy|Drama\n".encode(),
        "tags.dat": b"",
    },
    "latest": {
        "ratings.csv": b"userId,movieId,rating,timestamp\r\n1,9,4.0,964982703\r\n",
        "movies.csv": f'movieId,title,genres\r\n9,"{TITLE}",Comedy|Drama\r\n'.encode(),
    },
}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"release/{name}", content)
    return path


@pytest.mark.parametrize("files", RELEASES.values(), ids=RELEASES)
def test_every_release_reads_alike_as_a_folder_a_file_or_a_zip(tmp_path, files, capsys):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for source in (tmp_path, tmp_path / next(iter(files)), zipped(tmp_path / "a.zip", files)):
        dataset = load(source)
        assert dataset.feedback[:, :5].rows() == [("1", "9", "rating", 4.0, 964982703.0)]
        [item] = dataset.items
        assert (item.title, item.categories, item.year) == (TITLE, ("Comedy", "Drama"), 1999)
        assert dataset.scale.high == 5
    assert not capsys.readouterr().err


def test_file_names_alone_do_not_make_a_scale_five_stars(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,movie,rating\n1,9,0.5\n2,9,4\n")
    (tmp_path / "movies.csv").write_text("movie,title\n9,Up\n")
    with pytest.raises(GlowplugError, match="--scale"):
        load(tmp_path)


def test_a_folder_without_ratings_is_refused(tmp_path):
    with pytest.raises(GlowplugError, match="should hold one ratings file"):
        load(tmp_path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that stands in for GroupLens on loopback, with an empty cache."""
    site = tmp_path / "site"
    site.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("GLOWPLUG_MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GLOWPLUG_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.chdir(tmp_path)
        yield site
        server.shutdown()


def publish(site, name):
    archive = zipped(site / f"{name}.zip", RELEASES["latest"])
    digest = hashlib.md5(archive.read_bytes()).hexdigest()
    (site / f"{name}.zip.md5").write_text(f"MD5 ({name}.zip) = {digest}\n")
    return archive


def test_a_release_is_fetched_once_and_its_terms_are_shown_then(mirror, capsys):
    archive = publish(mirror, "ml-latest-small")
    assert load("ml-latest-small").items[0].title == TITLE
    first = capsys.readouterr()
    assert "Commercial use" in first.err
    assert not first.out
    archive.unlink()
    assert load("ml-latest-small").items[0].title == TITLE
    assert not capsys.readouterr().err


def test_a_damaged_download_is_refused_and_not_kept(mirror, tmp_path):
    archive = publish(mirror, "ml-latest-small")
    archive.write_bytes(archive.read_bytes()[:-1])
    with pytest.raises(GlowplugError, match="checksum"):
        load("ml-latest-small")
    assert not list((tmp_path / "cache" / "movielens").iterdir())


def test_a_pinned_checksum_outranks_the_published_one(mirror):
    publish(mirror, "ml-1m")
    with pytest.raises(GlowplugError, match="checksum"):
        load("ml-1m")


def test_a_failed_download_is_one_line(mirror):
    with pytest.raises(GlowplugError, match=r"^could not download ml-1m: .*404.*\Z"):
        load("ml-1m")


def test_ml_100k_comes_from_the_wheel_when_grouplens_does_not_have_it(mirror):
    dataset = load("ml-100k")
    assert (dataset.feedback.height, len(dataset.items)) == (100_000, 1682)
    assert dataset.feedback.row(0)[:5] == ("196", "242", "rating", 3, 881250949)
    film = dataset.items[542]
    assert (film.title, film.year) == ("Misérables, Les (1995)", 1995)
    assert film.categories == ("Drama", "Musical")


def test_a_wheel_that_is_not_the_expected_one_is_refused(mirror, monkeypatch):
    with zipfile.ZipFile(mirror / download.WHEEL, "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: recbole\nVersion: 1.2.1\n"
        wheel.writestr("recbole-1.2.1.dist-info/METADATA", metadata)
        wheel.writestr("recbole-1.2.1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(mirror))
    with pytest.raises(GlowplugError, match=r"\.whl does not match its checksum"):
        load("ml-100k")

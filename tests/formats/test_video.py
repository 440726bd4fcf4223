import threading
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageOps

from hf_pose3d.core.camera import Calibration
from hf_pose3d.formats import video_decoding
from hf_pose3d.formats.video import VideoReader

CODECS = dict.fromkeys(["mp4", "mov", "mkv", "MTS", "ts", "flv"], "libx264")
CODECS |= {"avi": "mpeg4", "webm": "libvpx-vp9", "mpg": "mpeg2video", "wmv": "wmv2"}
SCENES = [Image.fromarray(load()).convert("RGB") for load in (skimage.data.astronaut, skimage.data.camera)]
PICTURE = SCENES[0].resize((64, 48))


def greys(count):
    return [Image.new("RGB", (32, 16), (5 * n,) * 3) for n in range(count)]


def pan(scene, count, step=4):
    return [scene.crop((step * n, 100, step * n + 256, 292)).reduce(2) for n in range(count)]


def write_clip(path, images, stamps=None, options=None, setup=None, sound=0, codec=None):
    """At 10 frames a second, unless `stamps` say which tenths; with `sound` seconds of silence."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec or CODECS[path.suffix[1:]], 10, {"g": "5"} | (options or {}))
        frames = [image if isinstance(image, av.VideoFrame) else av.VideoFrame.from_image(image) for image in images]
        stream.cctx.width, stream.cctx.height = frames[0].width, frames[0].height
        if setup:
            setup(stream)
        if sound:
            audio = container.add_stream("pcm_s16le", 1000, layout="mono")
            for tenth in range(10 * sound):
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 100), np.int16), layout="mono")
                silence.sample_rate, silence.pts = 1000, 100 * tenth
                container.mux(audio.encode(silence))
        for stamp, frame in zip(stamps or range(len(frames)), frames, strict=True):
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def times(path, *span):
    video = VideoReader(path, *span)
    return [round(frame.time, 3) for frame in video], video.problem


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize("suffix", CODECS)
def test_every_container_with_a_range_and_a_stride(tmp_path, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}", greys(40), options={} if suffix == "wmv" else {"bf": "2"})
    assert times(path) == ([n / 10 for n in range(40)], None)
    whole = list(VideoReader(path))
    assert whole[20].image.getpixel((8, 8))[0] == pytest.approx(100, abs=6)
    for first in (2, 14, 15, 31):
        frames = list(VideoReader(path, first / 10, first / 10 + 0.6, stride=2))
        assert [(frame.number, round(frame.time, 3)) for frame in frames] == [
            (n, n / 10) for n in range(first, first + 6, 2)
        ]
        assert frames[0].image == whole[first].image != whole[first - 2].image


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_late_start_decodes_little_and_keeps_uneven_frames_numbers(tmp_path, monkeypatch, suffix):
    stamps = [*range(0, 60, 3), *range(60, 80)]
    path = write_clip(tmp_path / f"clip.{suffix}", greys(40), stamps, {"x264-params": "open-gop=1:b-adapt=0"})
    decoded, decode = [], video_decoding.Decoder._decode
    monkeypatch.setattr(
        video_decoding.Decoder, "_decode", lambda *args: (decoded.append(1) or x for x in decode(*args))
    )
    assert [frame.number for frame in VideoReader(path, 7.6)] == [36, 37, 38, 39]
    assert len(decoded) < 20


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_whole_display_matrix_is_applied(tmp_path, degrees, mirrored):
    # A player turns the stored picture anticlockwise, and then mirrors it.
    stored = (ImageOps.mirror(PICTURE) if mirrored else PICTURE).rotate(-degrees, expand=True)
    path = write_clip(
        tmp_path / "a.mov", [stored], None, {"qp": "0"}, lambda s: s.set_display_rotation(degrees, mirrored)
    )
    [frame] = VideoReader(path).frames((32, 24))
    assert VideoReader(path).size == (64, 48)
    assert difference(frame.full_image(), PICTURE) < 5 and difference(frame.image, PICTURE.reduce(2)) < 10


def test_intrinsics_of_stretched_frames_may_be_of_either_size(tmp_path):
    def stretch(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    video = VideoReader(write_clip(tmp_path / "a.mp4", [PICTURE.resize((48, 48))], setup=stretch))
    displayed = video.camera((80, 80, 32, 24))
    assert (displayed.image_size, displayed.intrinsics.tolist()) == ((64, 48), [80, 80, 32, 24])
    for stored in ((60, 80, 24, 24), Calibration((60, 80, 24, 24), (48, 48))):
        with pytest.warns(UserWarning, match="stored at 48x48 and displayed at 64x48"):
            assert video.camera(stored) == displayed


def test_interlaced_frames_are_not_combed(tmp_path):
    fields = [np.asarray(image) for image in pan(SCENES[1], 8, step=20)]
    is_first = (np.arange(96) % 2 == 1)[:, None, None]
    combed = [Image.fromarray(np.where(is_first, *fields[n : n + 2])) for n in range(0, 8, 2)]
    frames = list(VideoReader(write_clip(tmp_path / "a.mp4", combed, options={"x264-params": "bff=1:qp=5"})))
    assert [frame.number for frame in frames] == [0, 1, 2, 3]
    assert difference(frames[1].image, fields[2]) < 0.3 * difference(combed[1], fields[2])


def test_hdr_is_tone_mapped(tmp_path):
    def as_pq(stream):
        codec = stream.cctx
        codec.pix_fmt, codec.color_trc, codec.color_primaries, codec.colorspace = "yuv420p10le", 16, 9, 9

    # BT.2408 puts an 18 % grey card at 38 % of PQ's range and white at 58 %: 26 and 203 nits.
    planes = np.full((24, 32), 512, np.uint16)
    planes[:16] = np.repeat([64 + 876 * 0.38, 64 + 876 * 0.58], 16)
    hdr = av.VideoFrame(32, 16, "yuv420p10le")
    for plane, rows in zip(hdr.planes, (planes[:16], planes[16:], planes[16:]), strict=True):
        plane.update(np.pad(rows, ((0, 0), (0, plane.line_size)), "edge")[:, : plane.line_size // 2].copy())
    [frame] = VideoReader(write_clip(tmp_path / "a.mp4", [hdr], setup=as_pq))
    assert [frame.image.getpixel((x, 8))[1] for x in (4, 28)] == pytest.approx([100, 255], abs=8)


@pytest.mark.parametrize(
    ("name", "stamps", "sound", "expected"),
    [
        ("uneven.mov", [0, 1, 5], 0, [0, 0.1, 0.5]),
        ("dropped_frames.avi", [0, 2, 14, 15], 0, [0, 0.2, 1.4, 1.5]),
        ("late_stamps.mkv", range(100, 106), 0, [0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        ("after_the_sound.mov", [20, 21], 3, [2, 2.1]),
        ("longer_sound.mkv", [0, 1], 3, [0, 0.1]),
    ],
)
def test_times_are_a_players(tmp_path, name, stamps, sound, expected):
    assert times(write_clip(tmp_path / name, greys(len(stamps)), stamps, sound=sound)) == (expected, None)


def test_joined_transport_streams_run_on(tmp_path):
    path = write_clip(tmp_path / "clip.ts", greys(20))
    path.write_bytes(path.read_bytes() * 2)
    assert times(path)[0] == [n / 10 for n in range(40)]


@pytest.mark.parametrize(("suffix", "sound"), [("mkv", 0), ("mkv", 3), ("avi", 0)])
def test_a_file_that_is_cut_off_says_so(tmp_path, suffix, sound):
    path = write_clip(tmp_path / f"clip.{suffix}", pan(SCENES[0], 30), sound=sound)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    seen, problem = times(path)
    assert 3 < len(seen) < 25 and f"cut off at {seen[-1]} s of 3.0 s" in problem


def test_damage_is_skipped_up_to_the_next_key_frame(tmp_path):
    path = write_clip(tmp_path / "clip.mp4", pan(SCENES[0], 15), options={"bf": "0", "sc_threshold": "0"})
    with av.open(str(path)) as container:
        eighth = bytes(list(container.demux(video=0))[7])
    path.write_bytes(path.read_bytes().replace(eighth, b"\xff" * len(eighth)))
    assert times(path) == ([n / 10 for n in (*range(7), *range(10, 15))], "it is damaged from 0.6 s to 1.0 s")
    assert times(path, 1.2) == ([1.2, 1.3, 1.4], None)


def test_reading_stops_at_another_size(tmp_path):
    parts = [
        write_clip(tmp_path / "a.ts", [PICTURE.reduce(n)] * 3, [3 * n, 3 * n + 1, 3 * n + 2]).read_bytes()
        for n in (1, 2)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    seen, problem = times(tmp_path / "a.ts")
    assert seen == [0, 0.1, 0.2] and "changes its picture size at 0.3 s" in problem
    assert VideoReader(tmp_path / "a.ts", 0.3).size == (32, 24)


def test_a_cut_is_flagged_but_no_pan_or_flash(tmp_path):
    first = pan(SCENES[0], 10, step=24)
    first[3] = first[3].point(lambda level: 4 * level + 100)
    first[6] = Image.new("RGB", first[6].size, "white")
    path = write_clip(tmp_path / "clip.mp4", first + pan(SCENES[1], 6))
    assert [frame.number for frame in VideoReader(path) if frame.is_cut] == [10]
    assert [frame.number for frame in VideoReader(path, stride=4) if frame.is_cut] == [12]


def test_leaving_the_loop_ends_the_thread(tmp_path):
    before = threading.active_count()
    for _ in VideoReader(write_clip(tmp_path / "clip.mp4", greys(20))):
        assert threading.active_count() == before + 1
        break
    assert threading.active_count() == before


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write_clip(tmp_path / "old.avi", greys(2))
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Läuf".encode("latin-1")))
    assert times(path) == ([0, 0.1], None)


def test_a_playlist_in_disguise_is_not_followed(tmp_path):
    write_clip(tmp_path / "private.mkv", greys(1))
    (tmp_path / "clip.mp4").write_text("ffconcat version 1.0\nfile private.mkv\n")
    with pytest.raises(ValueError, match="not a readable video"):
        VideoReader(tmp_path / "clip.mp4")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_random_damage_gives_frames_in_order_or_a_message(tmp_path, rng, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}", greys(20))
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for attempt in range(12):
        np.where(rng.random(len(whole)) < 0.003, rng.integers(256, size=len(whole), dtype=np.uint8), whole).tofile(path)
        with suppress(ValueError):
            assert (np.diff([frame.time for frame in VideoReader(path, attempt % 2 * 1.5)]) > 0).all()

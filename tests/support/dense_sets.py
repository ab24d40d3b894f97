"""Made-up rows in the layouts of Action100M and FineVideo."""

import io

import pyarrow as pa
import pyarrow.parquet as pq


def parquet_bytes(rows, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), buffer, **options)
    return buffer.getvalue()


def segment(start, end, frame=None, brief=None):
    gpt = {"summary": {"brief": brief, "detailed": f"{brief}, at length"}} if brief else None
    return {"start": start, "end": end, "llama3_caption": frame, "gpt": gpt}


def action100m_row(video_uid, *, duration=10, nodes=None, transcript=()):
    lines = [{"time": str(time), "text": text} for time, text in transcript]
    return {
        "video_uid": video_uid,
        "metadata": {"title": f"On {video_uid}", "duration": duration, "transcript": lines},
        "nodes": nodes or [segment(0.0, float(duration), f"A frame of {video_uid}", "All of it")],
    }


def timed(start, end):
    return {"start_timestamp": start, "end_timestamp": end}


def finevideo_sample(youtube_id):
    first_scene = {
        "title": "Arrival",
        "timestamps": timed("00:00:00.000", "00:00:09.500"),
        "cast": ["Ana", "Nobody"],
        "activities": [
            {"description": "Ana waves.", "timestamp": timed("00:00:01.000", "00:00:03.000")},
            {"description": "Backwards.", "timestamp": timed("00:00:05.000", "00:00:02.000")},
        ],
        "props": [{"name": "Red cup", "timestamp": timed("00:00:02.200", "00:00:04.000")}],
    }
    second_scene = {
        "title": "Farewell",
        "timestamps": timed("00:00:09.500", "00:00:25.000"),
        "cast": ["ana", "2"],
        "activities": [
            {"description": "Too late.", "timestamp": timed("00:01:00.000", "00:01:05.000")},
            {"description": "No time.", "timestamp": timed("throughout", None)},
        ],
        "props": [{"name": "red cup", "timestamp": timed("00:00:19.500", "00:00:20.000")}],
    }
    return {
        "original_video_filename": f"{youtube_id}.mp4",
        "duration_seconds": 20,
        "content_parent_category": "Lifestyle",
        "youtube_title": "A visit",
        "timecoded_text_to_speech": [{"start": "00:00:00.500", "end": "00:00:02.000", "text": "hello\n there"}],
        "content_metadata": {
            "description": "Ana visits Bo.",
            "characterList": [
                {"characterId": "1", "name": "Ana", "description": "In a green coat"},
                {"characterId": "2", "name": "Bo", "description": ""},
            ],
            "scenes": [first_scene, second_scene],
            "qAndA": [{"question": "Who waves?", "answer": "Ana does."}],
        },
    }

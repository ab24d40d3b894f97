"""``lmms-eval``: the multiple-choice questions as a task for that program, with our prompt and parser."""

import shutil

from kairos_datasets.bench import answers
from kairos_datasets.bench.evaluate.predictions import write_rows
from kairos_datasets.bench.evaluate.prompts import question_text
from kairos_datasets.bench.questions import QuestionRow, by_video, chosen_items, scorable
from kairos_datasets.errors import NO_PICTURES
from kairos_datasets.export.output import ExportRun, Row
from kairos_datasets.file_names import FileNames
from kairos_datasets.media.excerpt import write_excerpt
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord

_EXCERPT_FPS = 4
_EXCERPT_LONG_SIDE = 1024


def write_lmms_eval_task(run: ExportRun) -> None:
    questions_by_video = by_video(_chosen_questions(run))
    videos = run.selection.narrow(video_ids=questions_by_video).records()
    file_name_of = FileNames()
    rows: list[Row] = []
    for video in track(videos, "Exporting"):
        questions = questions_by_video[video.video_id]
        try:
            video_path = _video_file(run, video, file_name_of)
        except NO_PICTURES as error:
            run.skip_or_raise(error, video.video_id, rows=len(questions))
            continue
        rows += [_task_row(question, video_path) for question in questions]
    write_rows(run.path / "questions.jsonl", rows)
    run.copy_recipes("kairos_qa.yaml", "kairos_task.py")
    shutil.copyfile(answers.__file__, run.path / "answers.py")
    run.rows["qa"] = len(rows)


def _chosen_questions(run: ExportRun) -> list[QuestionRow]:
    questions, left_out = chosen_items(run.selection, run.options.benchmark, run.options.stage)
    scorable_questions = scorable(questions)
    left_out["without options or an answer"] = len(questions) - len(scorable_questions)
    for reason, count in left_out.items():
        run.left_out[f"questions {reason}"] += count
    return scorable_questions


def _video_file(run: ExportRun, video: VideoRecord, file_name_of: FileNames) -> str:
    """The path of a file that holds just this video: absolute, or from the root of the export."""
    served = run.resolver.serve(video, fetch=run.options.fetch)
    if video.is_whole and not served.offset_s:
        # Whole videos stay where they are, and so within reach of a takedown.
        return str(served.path.absolute())
    path = f"videos/{file_name_of(video.video_id)}.mp4"
    (run.path / "videos").mkdir(exist_ok=True)
    write_excerpt(served, video.duration, run.path / path, fps=_EXCERPT_FPS, long_side=_EXCERPT_LONG_SIDE)
    return path


def _task_row(question: QuestionRow, video_path: str) -> Row:
    return {
        "benchmark": question.benchmark,
        "question_id": question.question_id,
        "video_id": question.video_id,
        "source": question.source,
        "domain": question.domain,
        "options": question.options,
        "answer_index": question.answer_index,
        "tier": question.tier or "unknown",
        "capability": question.capability or "unknown",
        "source_type": question.source_type or "unknown",
        "prompt": question_text(question, is_open=False),
        "answer": answers.LETTERS[question.answer_index or 0],
        "video": video_path,
    }

"""Evaluates users' SQL for the questions, whose own code runs without Spark."""

from typing import Any


def ask(*arguments: Any) -> Any:
    from spillover_jobs.studies import questions

    return questions.ask(*arguments)


def rows_where(*arguments: Any) -> Any:
    from spillover_jobs.studies import expressions

    return expressions.rows_where(*arguments)

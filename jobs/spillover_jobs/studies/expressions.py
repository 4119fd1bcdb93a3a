"""Users' SQL expressions: checked to be expressions over one row, and nothing more."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlglot
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, NumericType
from sqlglot import exp

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import Step
from spillover_jobs.spark.engine import start_engine

_LONGEST = 10_000
_OF_MANY_ROWS = (exp.AggFunc, exp.Window, exp.UDTF, exp.Explode, exp.Star)
_BEYOND_THE_ROW = re.compile(
    r"(try_)?reflect|java_method|identifier|input_file_.*|read_.*|secret|http_.*|ai_.*|"
    r"rand.*|uniform|uuid|shuffle|now|current_.*|monotonically_increasing_id|spark_partition_id"
)
"""Functions that run code, read something else, or give another answer the next time."""
_BAD_VALUE = re.compile(
    r"cast|divi(de|sion)|overflow|out of (bounds|range)|invalid|pars|regex", re.I
)


@dataclass(frozen=True)
class Expression:
    option: str
    text: str
    """As the user wrote it."""
    sql: str
    """As it was parsed, so that the engine runs only what was checked."""
    reads: frozenset[str]
    columns: Collection[str]

    @classmethod
    def parse(cls, option: str, text: str, columns: Collection[str]) -> "Expression":
        try:
            tree = _tree(text)
        except ValueError as problem:
            raise _error(option, text, str(problem), columns) from None
        known, reads = {name.lower(): name for name in columns}, set()
        for column in tree.find_all(exp.Column):
            if column.table or column.name.lower() not in known:
                raise _error(option, text, f"there is no column {column.sql('spark')}", columns)
            reads.add(known[column.name.lower()])
        return cls(option, text, tree.sql("spark", comments=False), frozenset(reads), columns)

    def condition(self, rows: DataFrame) -> Column:
        return self._typed(rows, (BooleanType,), "be true or false, as `x > 0` is")

    def number(self, rows: DataFrame) -> Column:
        """A yes is 1 and a no is 0. What is not finite is null."""
        value = self._typed(rows, (BooleanType, NumericType), "be a number").cast("double")
        return F.when(~F.isnan(value) & (F.abs(value) < float("inf")), value)

    def label(self, rows: DataFrame) -> Column:
        return self._typed(rows, (object,), "").cast("string")

    def _typed(self, rows: DataFrame, kinds: tuple[type, ...], need: str) -> Column:
        try:
            found = rows.select(F.expr(self.sql)).schema[0].dataType
        except PySparkException as error:
            raise _error(self.option, self.text, _first_line(error), self.columns) from None
        if not isinstance(found, kinds):
            problem = f"it must {need}, and is of type {found.simpleString()}"
            raise _error(self.option, self.text, problem, self.columns)
        return F.expr(self.sql)


@contextmanager
def evaluating() -> Iterator[None]:
    """An expression that fails on some row's value is bad input."""
    try:
        yield
    except PySparkException as error:
        if not _BAD_VALUE.search(problem := _first_line(error)):
            raise
        raise InputError(
            f"An expression fails on some row: {problem}. Guard it with CASE WHEN, or use "
            "try_cast or try_divide."
        ) from None


def rows_where(step: Step, frame: pd.DataFrame, text: str) -> tuple[np.ndarray, frozenset[str]]:
    """Which rows of a user's table meet a condition, and the columns that it reads."""
    where = Expression.parse("where", text, list(frame))
    plain = frame[sorted(where.reads)].apply(
        lambda column: column.astype("string") if column.dtype == "category" else column
    )
    table = pa.table({"_row": np.arange(len(frame))} | dict(plain.items()))
    with start_engine(step, 2 * table.nbytes) as engine, evaluating():
        rows = engine.frame(table)
        met = rows.where(where.condition(rows)).select("_row").toArrow()["_row"].to_numpy()
    return np.isin(np.arange(len(frame)), met), where.reads


def _tree(text: str) -> exp.Expr:
    if len(text) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST:,} characters")
    try:
        tree, *others = sqlglot.parse(text, "spark")
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise ValueError("it is not one Spark SQL expression") from None
    is_plain = isinstance(tree, exp.Condition) and not tree.find(exp.Query, exp.Table, exp.Alias)
    if tree is None or others or not is_plain or "${" in text:
        raise ValueError("it must be one expression, without a query or a statement")
    if tree.find(*_OF_MANY_ROWS):
        raise ValueError("it must describe one row, without aggregates or windows")
    for call in tree.find_all(exp.Func):
        name = (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()
        if _BEYOND_THE_ROW.fullmatch(name) or isinstance(call.parent, exp.Dot):
            raise ValueError(f"the function {name} does not depend on the row alone")
    return tree


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition("SQLSTATE")[0][:300].rstrip(". ")


def _error(option: str, text: str, problem: str, columns: Collection[str]) -> InputError:
    return InputError(
        f'--{option} "{text[:200]}": {problem}. The columns are: {", ".join(sorted(columns))}.'
    )

"""Spark with Delta and GraphFrames, sized for the machine and otherwise at its defaults."""

import os
import sys

from pyspark.sql import DataFrame, SparkSession

from spillover_jobs.jars import fetch_jars
from spillover_jobs.spark.embedded import DELTA
from spillover_jobs.spark.java import find_java


def stock_session(scratch: str) -> SparkSession:
    os.environ |= {
        "JAVA_HOME": str(find_java()),
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    properties = DELTA | {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, fetch_jars())),
        "spark.local.dir": scratch,
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 2 * len(os.sched_getaffinity(0)),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[*]").config(map=properties).getOrCreate()
    spark.sparkContext.setCheckpointDir(f"{scratch}/checkpoints")
    return spark


def load(spark: SparkSession, lake: str, table: str) -> DataFrame:
    return spark.read.format("delta").load(f"{lake}/{table}")


def save(frame: DataFrame, lake: str, table: str) -> DataFrame:
    """Write a Delta table and read it back, so that later steps do not compute it again."""
    frame.write.format("delta").save(f"{lake}/{table}")
    return load(frame.sparkSession, lake, table)

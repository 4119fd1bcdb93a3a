"""Every night: ingest and build on Spark, then train and report on Ray. For Airflow 3.

Airflow's workers need `spark-submit`, `ray` and the AWS_* variables, and these Airflow variables:

spillover_home    a checkout in which `make dist/spark` has been run
spillover_dumps   the dumps' folder or glob
spillover_lake    the lake
spillover_spark   Spark's master, such as spark://host:7077 or yarn
spillover_ray     Ray's dashboard, such as http://host:8265
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

QUESTIONS = ("effects", "recommend", "policy")
"""Leave out any that your data cannot answer, since it would fail every night."""

ON_SPARK = '"$JOB_HOME/dist/spark/submit.sh" --master "$JOB_SPARK" --'
ON_RAY = '"$JOB_HOME/infra/ray/submit.sh" "$JOB_RAY"'
LONGEST_STEP = timedelta(hours=6)
"""A step that takes longer is stopped, so that it cannot hold the lake's lock for ever."""


def step(name: str, launcher: str, arguments: str = "") -> BashOperator:
    return BashOperator(
        task_id=name,
        bash_command=(
            f'{launcher} {name} {arguments} --lake "$JOB_LAKE" --set lake.wait_seconds=3600'
        ),
        # As variables, so that the shell never reads a space or a * in them.
        env={
            f"JOB_{key.upper()}": f"{{{{ var.value.spillover_{key} }}}}"
            for key in ("home", "dumps", "lake", "spark", "ray")
        },
        append_env=True,
        execution_timeout=LONGEST_STEP,
    )


with DAG(
    "spillover_nightly",
    doc_md=__doc__,
    schedule="0 2 * * *",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    # A step that failed has committed nothing, so it is safe to repeat.
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
):
    # In a row, since a lake has one writer at a time.
    chain(
        step("ingest", ON_SPARK, '"$JOB_DUMPS"'),
        step("build", ON_SPARK),
        *(step(name, ON_RAY) for name in (*QUESTIONS, "report")),
    )

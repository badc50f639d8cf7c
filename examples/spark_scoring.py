"""Score a partitioned Parquet table on Spark with a rule file's SQL.

    spark-submit examples/spark_scoring.py MODEL SOURCE DESTINATION [PARTITION_COLUMN ...]

The rules become one SELECT, so there is no UDF, and no row passes through Python or the driver.
"""

import sys

from pyspark.sql import SparkSession

import treegen


def score(spark, model, source, destination, partitions=()):
    spark.read.parquet(source).createOrReplaceTempView("unscored")
    scored = spark.sql(treegen.load(model).to_sql("spark", table="unscored", explain=True))
    scored.write.partitionBy(*partitions).parquet(destination)
    return scored


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    score(SparkSession.builder.appName("treegen").getOrCreate(), *sys.argv[1:4], sys.argv[4:])

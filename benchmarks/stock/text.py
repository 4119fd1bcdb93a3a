"""Topics and phrases with Spark ML, on samples as large as Spillover's."""

import numpy as np
from pyspark.ml.clustering import LDA
from pyspark.ml.feature import CountVectorizer, NGram, RegexTokenizer, StopWordsRemover
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.stock.session import save
from spillover_graphlib.settings.build import BuildSettings


def with_words(tweets: DataFrame) -> DataFrame:
    plain = tweets.withColumn("plain", F.regexp_replace("text", r"https?://\S+|@\w+", " "))
    split = RegexTokenizer(inputCol="plain", outputCol="tokens", pattern=r"[^\p{L}\p{M}\p{N}_]+")
    return StopWordsRemover(inputCol="tokens", outputCol="words").transform(split.transform(plain))


def write_topics(originals: DataFrame, cutoff, lake: str, settings: BuildSettings) -> DataFrame:
    """Fit LDA for each number of topics, apply the most coherent, and return `tweet_topics`."""
    spark = originals.sparkSession
    texts = originals.where(F.col("at") < cutoff).select("text").distinct()
    sample = with_words(texts.orderBy(F.rand(0)).limit(settings.topic_tweets)).cache()
    vectorizer = CountVectorizer(inputCol="words", outputCol="features", minDF=3).fit(sample)
    counts = vectorizer.transform(sample).select("features").cache()
    training, held_out = counts.randomSplit([0.9, 0.1], 0)
    documents = [set(row.features.indices) for row in counts.collect()]
    fits = []
    for topics in settings.topics:
        model = LDA(k=topics, seed=0).fit(training)
        keywords = [row.termIndices for row in model.describeTopics(10).collect()]
        coherence = float(np.mean([_npmi(words, documents) for words in keywords]))
        fits.append((topics, coherence, model.logPerplexity(held_out), model))
    scores = spark.createDataFrame([fit[:3] for fit in fits], ["topics", "coherence", "perplexity"])
    save(scores, lake, "topic_scores")
    best = max(fits, key=lambda fit: fit[1])[3]
    save(best.describeTopics(10), lake, "topics")
    mixed = best.transform(vectorizer.transform(with_words(originals)))
    mixtures = mixed.select("tweet_id", vector_to_array("topicDistribution").alias("mixture"))
    weight = "array_max(mixture)"
    dominant = f"int(array_position(mixture, {weight}) - 1) AS topic", f"{weight} AS weight"
    tweet_topics = save(mixtures.selectExpr("*", *dominant), lake, "tweet_topics")
    rank = "row_number() OVER (PARTITION BY topic ORDER BY weight DESC) AS rank"
    ranked = tweet_topics.selectExpr("topic", "tweet_id", "weight", rank)
    save(ranked.where("rank <= 5"), lake, "representative_tweets")
    return tweet_topics


def write_phrases(tweets: DataFrame, lake: str, settings: BuildSettings) -> None:
    """The commonest bigrams and trigrams of everyone and of each `region`."""
    texts = tweets.select(
        "text", F.explode(F.array(F.lit("all"), "region")).alias("group")
    ).dropna()
    sizes = texts.groupBy("group").count().collect()
    shares = {group: min(1, settings.phrase_tweets / size) for group, size in sizes}
    words = with_words(texts.sampleBy("group", shares, 0))
    for length in (2, 3):
        words = NGram(n=length, inputCol="words", outputCol=f"grams{length}").transform(words)
    found = words.selectExpr("group", "explode(array_union(grams2, grams3)) AS phrase")
    counted = found.groupBy("group", "phrase").count()
    rank = "row_number() OVER (PARTITION BY group, size(split(phrase, ' ')) ORDER BY count DESC)"
    save(counted.selectExpr("*", f"{rank} AS rank").where("rank <= 20"), lake, "phrases")


def _npmi(words: list[int], documents: list[set[int]]) -> float:
    has = np.array([[word in document for document in documents] for word in words], float)
    joint = has @ has.T / len(documents) + 1e-12
    npmi = np.log(joint / np.outer(joint.diagonal(), joint.diagonal())) / -np.log(joint)
    return npmi[np.triu_indices(len(words), 1)].mean()

# A first look on a machine that you are also working on:
#   spillover run DUMP... --lake DIR --config conf/laptop.yaml
# It tries fewer models than the defaults do, so use those for results that you publish.

spark:
  cores: 2
  memory_gb: 3

build:
  topics: [5, 10]
  topic_tweets: 5000

effects:
  top_hashtags: 2          # each is a study of its own

recommend:
  models: [popularity, ease, ials]   # no neural model
  evaluation_users: 10000

policy:
  p: [0.1, 0.5, 0.9]

lake:
  keep: 2                  # `maintain` frees the disk of older builds and runs

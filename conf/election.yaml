# A study of one election. Copy it, and settle the design before you look at an estimate:
#   spillover run DUMP... --lake DIR --accounts parties.csv --config conf/election.yaml

seed: 0

build:
  # Covariates come from before this moment, and outcomes from after it. Put your own date here:
  # this is the day on which India's 2019 election was announced.
  cutoff: 2019-03-10T00:00:00+05:30
  exposure: own_retweet    # or source_post: an account that the author had retweeted posted it
  hashtags: []             # all of them; name yours to study only those
  phrase_group: party      # a column of --accounts
  stop_words: [election, elections, vote]

effects:
  top_hashtags: 10
  folds: 5
  gammas: [1, 1.1, 1.25, 1.5, 2, 3]   # how much hidden confounding would explain an effect away

recommend:
  items: hashtags
  smallest_group: 100      # smaller groups are reported, but are too noisy for the gaps

policy:
  p: [0.1, 0.25, 0.5, 0.75, 0.9]
  budget: 0.1              # also treat only the most, or the least, connected tenth

lake:
  keep: 100                # so that `maintain` leaves the tables behind a paper's figures

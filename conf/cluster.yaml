# Scheduled runs on Spark and Ray clusters; see docs/clusters.md.
# There is no `spark` section, since a cluster's own settings are used as they are.

lake:
  wait_seconds: 3600       # queue behind a run that is late
  lease_seconds: 300       # on S3, outlast a short outage before another writer may take over
  keep: 14                 # two weeks of nightly builds stay readable

training:
  workers: 4               # fixed, as results repeat exactly only with the same number
  max_failures: 5          # spot machines come and go
  checkpoint_seconds: 60

# Fix build.cutoff too if estimates are to be compared between nights. Left unset, it moves
# forward as dumps arrive.

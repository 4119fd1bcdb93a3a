# One command on a Ray cluster of its own, for KubeRay 1.6 or newer. It needs the image that
# infra/Dockerfile builds, and the AWS_* variables in a secret:
#   kubectl create secret generic spillover-aws --from-env-file=aws.env
#   kubectl create -f infra/ray/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: spillover-effects-
spec:
  entrypoint: python /opt/spillover/infra/ray/job.py effects --lake s3://bucket/lake --workers 2
  # A second try resumes from the checkpoints in the lake.
  backoffLimit: 1
  # A job that hangs would hold the lake's lock.
  activeDeadlineSeconds: 21600
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token
    headGroupSpec:
      # The head reads the tables and prepares the data; it trains nothing.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: registry.example.com/spillover:0.1.0
              envFrom: [{secretRef: {name: spillover-aws}}]
              resources:
                requests: {cpu: "2", memory: 16Gi}
                limits: {cpu: "2", memory: 16Gi}
    workerGroupSpecs:
      - groupName: trainers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: trainer
                image: registry.example.com/spillover:0.1.0
                envFrom: [{secretRef: {name: spillover-aws}}]
                resources:
                  requests: {cpu: "4", memory: 16Gi}
                  limits: {cpu: "4", memory: 16Gi}

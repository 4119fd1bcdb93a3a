# Ray on machines of your own, which you reach by SSH and which have Python 3.11 and rsync.
# From the repository's root:
#   make dist/ray
#   ray get-auth-token --generate > /dev/null
#   ray up infra/ray/cluster.yaml
#   ray submit infra/ray/cluster.yaml infra/ray/job.py -- effects --lake s3://bucket/lake
cluster_name: spillover

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  # The head node gets a copy, with which it starts the workers.
  ssh_private_key: ~/.ssh/spillover

file_mounts:
  ~/spillover/dist: dist/ray
  ~/.ray/auth_token: ~/.ray/auth_token
  # `export AWS_...=...` lines, readable by you alone. Leave it empty if the machines have a role.
  ~/spillover/aws.sh: ~/.config/spillover/aws.sh

setup_commands:
  - python3.11 -m venv ~/spillover/venv
  - ~/spillover/venv/bin/pip install --quiet --constraint ~/spillover/dist/constraints.txt ~/spillover/dist/*.whl
  # A new wheel of the same version would otherwise count as installed.
  - ~/spillover/venv/bin/pip install --quiet --no-deps --force-reinstall ~/spillover/dist/*.whl
  - grep -qs spillover/venv ~/.bashrc || echo '. ~/spillover/venv/bin/activate; . ~/spillover/aws.sh' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

# A scheduler, workers and one job, sharing the folder $DATA as /data.
#   DATA=$PWD docker compose -f deploy/compose.yaml build
#   DATA=$PWD JOB=workflows/cluster.toml docker compose -f deploy/compose.yaml run --rm job
# Whoever reaches the scheduler can run code, so no port is published.
name: srgauge

x-srgauge: &srgauge
  image: srgauge:0.1.0
  pull_policy: never
  user: "${RUN_AS:-10001}" # who may write to $DATA; try RUN_AS=$(id -u):$(id -g)
  init: true
  volumes:
    - "${DATA:?set DATA to the folder of the job and its images}:/data"
  environment: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_ENDPOINT_URL]

services:
  scheduler:
    <<: *srgauge
    build: # the others use its image
      context: ..
      dockerfile: deploy/Dockerfile
    command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
  worker:
    <<: *srgauge
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    restart: on-failure
    deploy:
      replicas: ${WORKERS:-4}
  job:
    <<: *srgauge
    command: [srgauge, run, "/data/${JOB:-job.toml}", --scheduler, "tcp://scheduler:8786"]
    depends_on: [worker]

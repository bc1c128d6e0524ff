# docker compose run worker, then docker compose run checker. See docs/containers.md.
name: viewrank

x-confined: &confined
  network_mode: none
  read_only: true
  tmpfs: ["/tmp:size=64m,mode=1777"]
  cpus: 1
  mem_limit: ${VIEWRANK_MEMORY:-256m}
  memswap_limit: ${VIEWRANK_MEMORY:-256m}  # equal to the memory limit, so no swap
  pids_limit: 64
  cap_drop: [ALL]
  cap_add: [CHOWN, SETGID, SETUID]  # for the entry point alone, which gives them up before the job starts
  security_opt: ["no-new-privileges:true"]
  environment:
    VIEWRANK_DATA: ${VIEWRANK_DATA:+/data}
    DATA_IS_SET: ${VIEWRANK_DATA+yes}  # even if empty, which is an error and never the simulated survey

x-build: &build
  context: .
  dockerfile: docker/Dockerfile
  network: host

x-tool: &tool
  <<: *confined
  profiles: [tools]
  build: { <<: *build, target: tools }

# The long form refuses a path that does not exist, where the short one would create it.
x-writable: &writable { type: bind, bind: { create_host_path: false } }
x-read-only: &read-only { <<: *writable, read_only: true }
x-data: &data { <<: *read-only, source: "${VIEWRANK_DATA:-./out/inputs}", target: /data }
x-studies: &studies { <<: *read-only, source: ./studies, target: /viewrank/studies }
x-runs: &runs { source: ./out/runs, target: /viewrank/out/runs }
x-inputs: &inputs { source: ./out/inputs, target: /viewrank/out/inputs }
x-receipts: &receipts { source: ./out/receipts, target: /viewrank/out/receipts }

services:
  worker:
    <<: *confined
    build: { <<: *build, target: worker }
    volumes:
      - *data
      - *studies
      - { <<: [*writable, *runs] }
      - { <<: [*writable, *inputs] }
      - { <<: *writable, source: ./out/registrations, target: /viewrank/out/registrations }
      - { <<: [*read-only, *receipts] }

  checker:
    <<: *confined
    build: { <<: *build, target: checker }
    volumes:
      - *data
      - *studies
      - { <<: [*read-only, *runs] }
      - { <<: [*read-only, *inputs] }
      - { <<: [*writable, *receipts] }

  import:
    <<: *tool
    entrypoint: [python, -IS, /opt/entrypoint.py, import]
    mem_limit: ${VIEWRANK_IMPORT_MEMORY:-1g}
    memswap_limit: ${VIEWRANK_IMPORT_MEMORY:-1g}
    volumes:
      - *data
      - *studies
      - { <<: [*writable, *inputs] }

  fetch:
    <<: *tool
    entrypoint: [python, -IS, /opt/entrypoint.py, fetch]
    network_mode: ${VIEWRANK_FETCH_NETWORK:-bridge}
    mem_limit: 1g
    memswap_limit: 1g
    volumes:
      - { <<: [*writable, *inputs] }

  report:
    <<: *tool
    entrypoint: [python, -IS, /opt/entrypoint.py, report]
    mem_limit: 1g
    memswap_limit: 1g
    volumes:
      - { <<: [*read-only, *runs] }
      - { <<: [*read-only, *receipts] }
      - { <<: *writable, source: ./out/reports, target: /viewrank/out/reports }

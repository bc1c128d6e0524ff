# docker compose run worker, then docker compose run checker. See docs/containers.md.
name: viewrank

x-confined: &confined
  network_mode: none
  read_only: true
  tmpfs: ["/tmp:size=64m,mode=1777"]
  cpus: ${VIEWRANK_CPUS:-1}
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

# A mount that may not create its path refuses a mistyped one, but Compose drops the SELinux label of such a mount.
# So the project's own two folders are labelled whole (`z`), and a service's writable folders are mounted over them.
x-out: &out ./out:/viewrank/out:ro,z
x-studies: &studies ./studies:/viewrank/studies:ro,z
x-existing: &existing { type: bind, bind: { create_host_path: false } }
x-inputs: &inputs { <<: *existing, source: ./out/inputs, target: /viewrank/out/inputs }

# DATA may be any folder, even a home, and a new label could lock other programs out of it. It is never relabelled:
# the services that read it run without SELinux's separation instead, unless VIEWRANK_SELINUX gives them a type.
x-data: &data { <<: *existing, read_only: true, source: "${VIEWRANK_DATA:-./out/inputs}", target: /data }
x-reads-data: &reads-data
  security_opt: ["no-new-privileges:true", "label=${VIEWRANK_SELINUX:-disable}"]

services:
  worker:
    <<: [*reads-data, *confined]
    build: { <<: *build, target: worker }
    volumes:
      - *data
      - *studies
      - *out
      - *inputs
      - { <<: *existing, source: ./out/runs, target: /viewrank/out/runs }
      - { <<: *existing, source: ./out/registrations, target: /viewrank/out/registrations }
      - { <<: *existing, source: ./out/scores, target: /viewrank/out/scores }

  checker:
    <<: [*reads-data, *confined]
    build: { <<: *build, target: checker }
    volumes:
      - *data
      - *studies
      - *out
      - { <<: *existing, source: ./out/receipts, target: /viewrank/out/receipts }

  # Apart from the worker, which must not be able to change a spec that the checker trusts.
  init:
    <<: [*reads-data, *tool]
    build: { <<: *build, target: worker }
    entrypoint: [python, -IS, /opt/entrypoint.py, init]
    mem_limit: ${VIEWRANK_IMPORT_MEMORY:-1g}
    memswap_limit: ${VIEWRANK_IMPORT_MEMORY:-1g}
    volumes:
      - *data
      - ./studies:/mnt:ro,z  # for the label alone
      - { <<: *existing, source: ./studies, target: /viewrank/studies }

  import:
    <<: [*reads-data, *tool]
    entrypoint: [python, -IS, /opt/entrypoint.py, import]
    mem_limit: ${VIEWRANK_IMPORT_MEMORY:-1g}
    memswap_limit: ${VIEWRANK_IMPORT_MEMORY:-1g}
    volumes: [*data, *studies, *out, *inputs]

  fetch:
    <<: *tool
    entrypoint: [python, -IS, /opt/entrypoint.py, fetch]
    network_mode: ${VIEWRANK_FETCH_NETWORK:-bridge}
    mem_limit: 1g
    memswap_limit: 1g
    volumes:
      - ./out/inputs:/mnt:ro,z  # for the label alone: the one service with a network sees no results
      - *inputs

  report:
    <<: *tool
    entrypoint: [python, -IS, /opt/entrypoint.py, report]
    mem_limit: 1g
    memswap_limit: 1g
    volumes:
      - *out
      - { <<: *existing, source: ./out/reports, target: /viewrank/out/reports }

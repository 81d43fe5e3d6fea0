# Limits that suit a node with 512 MiB of memory. See docs/limits.md.
max-message-bytes: 4194304   # 4 MiB
decode-bytes: 16777216       # 16 MiB
cache-bytes: 16777216        # 16 MiB
max-table-bytes: 100663296   # 96 MiB
max-topics: 20000
max-brokers: 1000
max-watchers: 200
max-connections: 1000
max-streams: 8

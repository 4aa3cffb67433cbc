description:
  A gang with a topology stays within one rack, and takes the smallest that holds it. One that only prefers a rack does
  not wait.
config: |
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: '*'
          queues:
            - name: default
steps:
  - node: { id: a, count: 4, capacity: { gpu: 8 }, attributes: { rack: a } }
  - node: { id: b, count: 2, capacity: { gpu: 8 }, attributes: { rack: b } }
  - node: { id: c, capacity: { gpu: 8 }, attributes: { rack: c } }
  - node: { id: loose, capacity: { gpu: 8 } }
  - app: { id: pair }
  - ask: { app: pair, key: pair, count: 2, resource: { gpu: 8 }, gang: { topology: rack } }
  - expect:
      nodes:
        b-0: { allocations: 1 }
        b-1: { allocations: 1 }

  # Six nodes are free, but no rack has five.
  - app: { id: five }
  - ask: { app: five, key: five, count: 5, resource: { gpu: 8 }, gang: { topology: rack } }
  - expect:
      apps:
        five: { why: gang-no-room, fit: 4, allocated: {} }

  - node: { id: loose, capacity: { gpu: 8 }, attributes: { rack: a } }
  - expect:
      apps:
        five: { allocated: { gpu: 40 } }
      nodes:
        c: { allocations: 0 }

  - node: { id: d, count: 2, capacity: { gpu: 8 }, attributes: { rack: d } }
  - app: { id: near }
  - ask: { app: near, key: near, count: 2, resource: { gpu: 8 }, gang: { preferredTopology: [rack] } }
  - expect:
      nodes:
        c: { allocations: 0 }
        d-1: { allocations: 1 }

  - node: { id: e, capacity: { gpu: 8 }, attributes: { rack: e } }
  - app: { id: far }
  - ask: { app: far, key: far, count: 2, resource: { gpu: 8 }, gang: { preferredTopology: [rack] } }
  - expect:
      apps:
        far: { allocated: { gpu: 16 } }

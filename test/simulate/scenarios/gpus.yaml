description: Shares stay on one card, a limit goes by model, and a card that has failed is not given out.
config: |
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: '*'
          queues:
            - name: default
              resources: { max: { gpu.allot/h100: 1 } }
steps:
  - node: { id: fast, gpus: { count: 2, model: H100, memory: 80Gi } }
  - node: { id: slow, gpus: [{ model: t4, memory: 16Gi }, { model: t4, memory: 16Gi }] }
  - gpu: { node: slow, id: 0, health: failed }
  - app: { id: serve }
  - ask: { app: serve, key: old, resource: { nvidia.com/gpu: 0.5 }, node: fast, gpus: { 1: 0.5 } }
  - ask: { app: serve, key: new, count: 2, gpuMemory: 20Gi }
  - ask: { app: serve, key: any, resource: { nvidia.com/gpu: 0.6 }, gpuModel: [h100, t4] }
  - app: { id: train }
  - ask: { app: train, key: train, resource: { nvidia.com/gpu: 1 } }
  - expect:
      apps:
        serve:
          nodes: { old: fast, new-0: fast, new-1: fast, any: slow }
          gpus: { old: 1, new-0: 1, new-1: 1, any: 1 }
          allocated: { nvidia.com/gpu: 1.6, gpu.allot/h100: 1, gpu.allot/t4: 0.6 }
        train: { why: resource-limit }
  - gpu: { node: slow, id: 0, health: healthy }
  - expect:
      apps:
        train: { nodes: { train: slow }, gpus: { train: 0 } }

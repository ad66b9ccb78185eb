defaults: [krm]

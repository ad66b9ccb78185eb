defaults: [kcbst]

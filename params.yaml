# Every study and every hyperparameter. docs/settings.md explains each key.

study: demo
device: auto  # auto, cpu or cuda
runs_per_gpu: 2  # on a workstation; for SLURM, see slurm/config.yaml
pin_code: null  # a code hash from `pc plan`: go on using the runs that it made

data:
  # true means that you have accepted https://www.image-net.org/download.php
  accept_imagenet_terms: false
  imagenet_folder: null  # your own ILSVRC-2012 training folder, instead of a download

# A run's settings are these, then its dataset's, its method's, its study's and its variant's.
defaults:
  task:
    ways: 5
    shots: 1  # for `pc train`; a study lists its own
    queries: 15  # per class
    within_group: true  # draw a task's classes from one group, such as an alphabet
    rotate: false  # in training, turn each class by a multiple of 90 degrees
  backbone:
    filters: 48
  head:
    start: learned
    xavier: true  # scale a prototype head as in appendix E
    gradient: false  # let the outer gradient flow through a prototype head
    pca_threshold: 0.3
  attention:
    contextualisers: prototypes
    key_size: 64
    warmup: 750
    loss: false  # appendix C
    loss_from: 0.2  # share of training before that loss starts
  inner:
    steps: 1
    rate: 0.1
    second_order: false
    anneal: 0.15  # share of training over which the query loss moves to the last step
  train:
    iterations: 50000
    tasks: 2  # per batch
    rate: 0.001
    final_rate: 0.00001
    clamp: null
    val_every: 500
    val_episodes: 600
    ensemble: 1  # how many of the best checkpoints answer together
  test:
    episodes: 600
    max_steps: 10

datasets:
  glyphs:
    task: {queries: 2}
    backbone: {filters: 32}
    train: {iterations: 300, rate: 0.003, val_every: 100, val_episodes: 100}
  omniglot:
    task: {ways: 20, queries: 1, rotate: true}
    backbone: {filters: 64}
    inner: {anneal: 0.1}
    train: {tasks: 8}
  mini_imagenet:
    inner: {rate: 0.01}
    train: {clamp: 10}
  tiered_imagenet:
    inner: {rate: 0.01}
    train: {clamp: 10}
  aircraft:
    train: {clamp: 10}
  quickdraw:
    task: {queries: 1}
    backbone: {filters: 64}
    inner: {anneal: 0.1}
    train: {tasks: 8}

# null takes a part out of the method.
methods:
  protonet:
    head: {start: prototypes, xavier: false, gradient: true}
    attention: null
    inner: null
  maml:
    head: {start: learned}
    attention: null
  protomaml:
    head: {start: prototypes}
    attention: null
  pca:
    head: {start: pca}
    attention: null
  context_only_prototypes:
    head: {start: learned}
    attention: {contextualisers: prototypes}
  context_only_head:
    head: {start: learned}
    attention: {contextualisers: head}
  protocontext_prototypes:
    head: {start: contextualised}
    attention: {contextualisers: prototypes}
  protocontext_head:
    head: {start: contextualised}
    attention: {contextualisers: head}

# A run that has one of these settings carries its name in every table.
variants:
  unscaled:
    head: {xavier: false}
  head_gradient:
    head: {gradient: true}
  random_head:
    head: {start: random}
  attention_loss:
    attention: {loss: true}
  second_order:
    inner: {second_order: true}
  across_alphabets:
    task: {within_group: false}
  ensemble:
    train: {ensemble: 5}

# Each grid is datasets x methods x variants x shots x seeds. It takes from its study what it leaves out.
studies:
  demo:
    description: Every method, table and figure in short runs on built-in glyphs. Not a result.
    demo: true
    datasets: [glyphs]
    shots: [1, 5]
    seeds: [0]
    set:
      train: {iterations: 150, val_every: 50, val_episodes: 25}
      test: {episodes: 50}
    grids:
      accuracy:
        methods: &eight
          - protonet
          - maml
          - protomaml
          - pca
          - context_only_prototypes
          - context_only_head
          - protocontext_prototypes
          - protocontext_head
      unscaled:
        methods: [protomaml]
        variants: [unscaled]
      heads: &heads
        methods: [maml]
        variants: [default, random_head]
        shots: [1]
        set: {inner: {steps: 5}}
        reports: [table1]
      similarity: &similarity
        methods: [protocontext_prototypes, protocontext_head, protomaml]
        shots: [5]
        reports: [table3]
      steps:
        methods: &four [maml, protomaml, protocontext_prototypes, protocontext_head]
        shots: [1]
        seeds: [0, 1]
        reports: [table2, table5, steps]
      attention: &attention
        methods: [protocontext_head]
        variants: [default, attention_loss]
        seeds: [0]
        reports: [attention]

  omniglot-quick:
    description: The eight methods on Omniglot, 1-shot, one seed, with 1.5% of the paper's training.
    datasets: [omniglot]
    shots: [1]
    seeds: [0]
    set:
      train: {iterations: 1500, tasks: 4, val_every: 500, val_episodes: 200}
    grids:
      accuracy: {methods: *eight}
      unscaled: {methods: [protomaml, pca], variants: [unscaled]}

  omniglot:
    description: The paper's Omniglot results, with its settings.
    datasets: [omniglot]
    shots: [1, 5]
    seeds: [0, 1, 2]
    grids:
      accuracy: {methods: *eight}
      similarity: *similarity
      steps: {methods: *four, reports: [steps]}
      attention: *attention

  paper:
    description: Every result of the ProtoContext paper, with its settings.
    datasets: &paper_datasets [omniglot, mini_imagenet, tiered_imagenet, aircraft]
    shots: [1, 5]
    seeds: [0, 1, 2]
    retrain: false  # true trains a model for each count of inner steps: 864 more runs
    grids: &paper_grids
      accuracy: {methods: *eight}
      heads: {<<: *heads, datasets: [mini_imagenet], shots: [1, 5]}
      similarity: *similarity
      quickdraw: {datasets: [quickdraw], methods: *four, reports: [table5]}
      steps: {methods: *four, reports: [steps]}
      attention: *attention

  smoke:
    description: The paper's grid for a few batches on the datasets at hand. It checks the plumbing only.
    demo: true
    download: false
    datasets: *paper_datasets
    shots: [1, 5]
    seeds: [0]
    set:
      train: {iterations: 4, tasks: 1, val_every: 2, val_episodes: 2}
      test: {episodes: 3}
    grids: *paper_grids

# The settings that ship with pc. Each paper adds its own, and a params.yaml in the current folder is laid over them.
# docs/settings.md explains each key.

study: demo
device: auto  # auto, cpu or cuda
runs_per_gpu: 2  # on a workstation; for SLURM, see slurm/config.yaml
tensorboard: false  # also write each run's history as TensorBoard's events
pin_code: null  # a code hash from `pc plan`: go on using the runs that it made

data:
  # true means that you have accepted https://www.image-net.org/download.php
  accept_imagenet_terms: false
  imagenet_folder: null  # your own ILSVRC-2012 training folder, instead of a download

# Every run starts from these. docs/settings.md gives the order of the layers over them.
defaults:
  task:
    ways: 5
    shots: 1  # for `pc train`; a study lists its own
    queries: 15  # per class
    within_group: true  # draw a task's classes from one group, such as an alphabet
    rotate: false  # in training, turn each class by a multiple of 90 degrees
  augment:  # in training
    flip: false
    crop: null  # the least share of an image's area that a random crop keeps
    degrees: 0
    jitter: 0
    mixup: null  # alpha
    affine: 0
    elastic: 0
    symmetries: false  # turn and mirror each task as a whole
  backbone:
    name: conv4
    filters: 48
    tune: all  # or blocks, last_block, none
    centre: false  # move and scale each image by its ink
    views: 1  # in testing, how many of a task's eight symmetries answer together
  head:
    start: learned
    xavier: true  # scale a prototype head as in appendix E; `signed` keeps its sign
    gradient: false  # let the outer gradient flow through a prototype head
    pca_threshold: 0.3
    projection: null  # outputs of a linear layer after the backbone
    tune_projection: true
    distance: euclidean  # or cosine, kl, local
    scale: 1
    maps: false  # give a method of your own feature maps in place of vectors
    transductive: false  # true for a method of your own that needs a task's queries together
  attention:
    contextualisers: prototypes
    key_size: 64
    warmup: 750
    norm: after_skip  # or before_skip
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
    ways: null  # of training tasks, in place of task.ways
    muon: null  # a first rate for filters, which Muon then trains in place of Adam; only they then decay
    hard_tasks: 0  # the share of tasks that are made of classes which the model finds alike
    supervised: false  # classify images among all the training classes, in place of solving tasks
    images: 64  # that then take the place of a task
    rate: 0.001
    final_rate: 0.00001
    halve_every: null  # a share of training; replaces the cosine
    weight_decay: 0
    clamp: null
    val_every: 500
    val_episodes: 600  # with 0 there is no validation, and the last checkpoint is kept
    ensemble: 1  # how many of the best checkpoints answer together
    start_from: null  # a dataset: the study's best run of this method on it gives the first weights
    start_method: null  # the method of that run, if it is to be another
  test:
    episodes: 600
    max_steps: 10

# A dataset's `supervised` settings are laid over its others in a run with train.supervised.
datasets:
  glyphs:
    task: {queries: 2}
    backbone: {filters: 32}
    train: {iterations: 300, rate: 0.003, val_every: 100, val_episodes: 100}
  omniglot: &omniglot
    task: {ways: 20, queries: 1, rotate: true}
    backbone: {filters: 64}
    inner: {anneal: 0.1}
    train: {tasks: 8}
  omniglot_56: *omniglot
  # These four are tested on the 20 fixed runs of Lake et al.
  omniglot_background: *omniglot
  omniglot_minimal1: &minimal
    <<: *omniglot
    train: {tasks: 8, val_episodes: 0}
  omniglot_minimal2: *minimal
  omniglot_trials:
    <<: *omniglot
    train: {iterations: 0, val_episodes: 0}
  mini_imagenet:
    inner: {rate: 0.01}
    train: {clamp: 10}
    supervised: &photographs
      backbone: {filters: 64}
      augment: {flip: true, crop: 0.5}
      train: {iterations: 9000, rate: 0.002, muon: 0.02, weight_decay: 0.03, clamp: null, val_every: 1000}
  tiered_imagenet:
    inner: {rate: 0.01}
    train: {clamp: 10}
    supervised: *photographs
  aircraft:
    train: {clamp: 10}
    supervised: *photographs
  quickdraw:
    task: {queries: 1}
    backbone: {filters: 64}
    inner: {anneal: 0.1}
    train: {tasks: 8}
  # The second paper's: 200 epochs of 100 tasks, with the rate halved every 30.
  cifar100: &second_paper
    train: &second_training {iterations: 20000, tasks: 1, val_every: 100, halve_every: 0.15, weight_decay: 0.0001}
  cifar_fs: *second_paper
  fc100: *second_paper
  mini_imagenet_224: *second_paper
  omniglot_32:
    task: {queries: 5, within_group: false}
    augment: {flip: true, degrees: 90, jitter: 0.05}
    train: *second_training
  mnist:
    train: {<<: *second_training, rate: 0.0005}

# Any model at huggingface.co/timm can be added. `size` is the side that images are resized to.
backbones:
  conv4: {}
  resnet: {stages: 3}
  efficientnet-b0:
    timm: efficientnet_b0.ra_in1k
    size: 224
    pretrained_on: ImageNet-1k
    revision: 1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a
    sha256: d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd
  resnet-18:
    timm: resnet18.a1_in1k
    size: 224
    pretrained_on: ImageNet-1k
    revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
    sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  dinov2-small:
    timm: vit_small_patch14_dinov2.lvd142m
    size: 224
    pretrained_on: LVD-142M
    revision: 4610ca143709d58a633b6397a74412c2c3842454
    sha256: 04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081
  dinov2-base:
    timm: vit_base_patch14_dinov2.lvd142m
    size: 224
    pretrained_on: LVD-142M
    revision: 4685c99dabffe5affac90bd99dbffd25801ae58d
    sha256: 55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b
  dinov2-base-reg:
    timm: vit_base_patch14_reg4_dinov2.lvd142m
    size: 224
    pretrained_on: LVD-142M
    revision: 3b06466a5548c52b8b98822e1390987695fcbf82
    sha256: c24ecfb4a1d8ca79193f6b9efcffc461872a09ddac43a0931357e4802931a006

# null takes a part out of the method.
methods:
  pretrain:  # the run that all methods with train.supervised share in a study. SimpleShot validates it.
    head: {start: prototypes, built_in: simpleshot}
    train: {supervised: true}
    attention: null
    inner: null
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

# A run carries a variant's name in the tables if its grid or its command asked for that variant.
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
  signed:
    head: {xavier: signed}
  norm_before_skip:
    attention: {norm: before_skip}
  summed_loss:  # equation 6 sums over the 20 support images of a 1-shot Omniglot task
    inner: {rate: 2}
  15000_batches:
    train: {iterations: 15000}
  across_alphabets:
    task: {within_group: false}
  ensemble:
    train: {ensemble: 5}
  pretrained:  # a method with no inner loop, on the shared run of supervised pretraining
    train: {supervised: true}
  frozen:  # no training at all; `pc predict` uses a backbone this way
    backbone: {tune: none}
    head: {distance: cosine, scale: 20}
    train: {iterations: 0}
  # The recipe of the shipped model. docs/best.md says what each line adds.
  drawings:
    task: {rotate: false}
    augment: {symmetries: true}
    backbone: {name: resnet, size: 56, centre: true, views: 8}
    head: {distance: local, scale: 40}
    train: {iterations: 4000, tasks: 1, ways: 40, hard_tasks: 0.5, rate: 0.006, muon: 0.04, weight_decay: 0.03}
  drawings_short: {extends: drawings, train: {iterations: 2000}}
  # The ladder up to `drawings`. Each step has the settings of all those before it.
  conv4_28px: {backbone: {size: 28}, train: {tasks: 2}}
  plus_centring: {extends: conv4_28px, backbone: {centre: true}}
  plus_symmetries: {extends: plus_centring, task: {rotate: false}, augment: {symmetries: true}}
  plus_40_ways: {extends: plus_symmetries, train: {ways: 40, tasks: 1}}
  plus_resnet:
    extends: plus_40_ways
    backbone: {name: resnet, size: 56}
    head: {distance: cosine, scale: 40}
    train: {rate: 0.006}
  plus_local: {extends: plus_resnet, head: {distance: local}}
  plus_muon: {extends: plus_local, train: {muon: 0.04, weight_decay: 0.03}}
  plus_views: {extends: plus_muon, backbone: {views: 8}}
  plus_2x_longer: {extends: plus_views, train: {iterations: 4000}}
  best:  # the long way: ten times the training, and no hard tasks
    extends: plus_views
    backbone: {views: 4}
    train: {iterations: 40000, val_every: 2000, val_episodes: 600}

# Each grid is datasets x methods x backbones x variants x shots x seeds. It takes from its study what it leaves out.
studies:
  best:
    description: Our recipe for drawings, and what each of its ingredients adds.
    paper: null
    measure: [audit]
    split: val
    datasets: [omniglot_56]
    set:
      train: {iterations: 2000, val_every: 500, val_episodes: 200}
    grids:
      steps:
        methods: [protonet]
        variants:
          - conv4_28px
          - plus_centring
          - plus_symmetries
          - plus_40_ways
          - plus_resnet
          - plus_local
          - plus_muon
          - plus_views
          - plus_2x_longer
        reports: [ladder]
      chosen: {methods: [protonet], variants: [drawings], reports: [final]}

  baselines:
    description: The standard baselines, on a pretrained Conv4, on frozen DINOv2, and trained on Omniglot's tasks.
    paper: null
    baseline: simpleshot
    measure: [unbalanced]
    datasets: [mini_imagenet]
    shots: [1, 5]
    set:
      test: {episodes: 1000}
    grids:
      conv4: &training_free
        methods:
          [simpleshot, protonet, ridge, logistic, finetune,
           bd_cspn, laplacian_shot, tim, alpha_tim, pt_map, transductive_finetune]
        variants: [pretrained]
      dinov2:
        <<: *training_free
        datasets: [cifar_fs]
        backbones: [dinov2-small]
        variants: [frozen]
        set: {train: {supervised: true, val_episodes: 0}}
      episodic:
        methods: [protonet, matching, relation, ridge, anil, feat, frn]
        datasets: [omniglot]
        shots: [1]
        set:
          train: {iterations: 4000, tasks: 4, val_every: 500, val_episodes: 200}

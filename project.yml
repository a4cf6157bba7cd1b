title: "spacy-tbap"
description: "A transformer teacher parses raw text, and spaCy's fast parser learns from its trees."

# Override like this: spacy project run all . --vars.recipe mine --vars.gpu_id 0
vars:
  recipe: "sample"
  recipes: "configs/recipes"
  gpu_id: -1
  # For synthesis: the number of processes (0 leaves it to the step), or a Ray cluster's address.
  workers: 0
  ray: ""

workflows:
  all:
    - assets
    - check
    - production
    - convert
    - teacher
    - synthesize
    - baseline
    - student
    - evaluate
    - package
    - report
    - install
  scaling:
    - assets
    - check
    - production
    - convert
    - teacher
    - synthesize
    - baseline
    - student
    - curve
    - evaluate
    - package
    - report

# Every step is no_skip because it decides for itself, from a stamp of its settings and inputs.
# Weasel sees neither the files that a recipe names nor more than one recipe.
commands:
  - name: assets
    help: "Download and verify the data that the recipe points to"
    script:
      - >-
        python -m spacy_tbap step assets --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "configs/assets.cfg"
    no_skip: true

  - name: check
    help: "Read the recipe's files and pipelines, and report what would go wrong"
    script:
      - >-
        python -m spacy_tbap step check --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    outputs:
      - "corpus/${vars.recipe}/train.conllu"
      - "corpus/${vars.recipe}/dev.conllu"
      - "corpus/${vars.recipe}/test.conllu"
    no_skip: true

  - name: production
    help: "Freeze the recipe's production pipeline, or train one from the treebank"
    script:
      - >-
        python -m spacy_tbap step production --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "configs/production.cfg"
      - "corpus/${vars.recipe}/train.conllu"
    outputs:
      - "training/${vars.recipe}/production/model-best/meta.json"
    no_skip: true

  - name: convert
    help: "Move the gold trees onto the production tokens"
    script:
      - >-
        python -m spacy_tbap step convert --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "training/${vars.recipe}/production/model-best/meta.json"
    outputs:
      - "corpus/${vars.recipe}/train.tokens.spacy"
      - "corpus/${vars.recipe}/train.words.spacy"
    no_skip: true

  - name: teacher
    help: "Train the transformer and biaffine parser"
    script:
      - >-
        python -m spacy_tbap step teacher --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "configs/teacher.cfg"
      - "corpus/${vars.recipe}/train.tokens.spacy"
      - "corpus/${vars.recipe}/train.words.spacy"
    outputs:
      - "training/${vars.recipe}/teacher/model-best/meta.json"
    no_skip: true

  - name: synthesize
    help: "Run raw text through the production pipeline, and let the teacher add trees"
    script:
      - >-
        python -m spacy_tbap step synthesize --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id} --workers ${vars.workers} --ray="${vars.ray}"
    deps:
      - "training/${vars.recipe}/production/model-best/meta.json"
      - "training/${vars.recipe}/teacher/model-best/meta.json"
    outputs:
      - "corpus/${vars.recipe}/synthetic/manifest.json"
    no_skip: true

  - name: baseline
    help: "Train spaCy's parser on the treebank alone"
    script:
      - >-
        python -m spacy_tbap step baseline --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "configs/student.cfg"
      - "corpus/${vars.recipe}/train.tokens.spacy"
    outputs:
      - "training/${vars.recipe}/baseline/model-best/meta.json"
    no_skip: true

  - name: student
    help: "Train spaCy's parser on the synthetic corpus and the treebank"
    script:
      - >-
        python -m spacy_tbap step student --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "configs/student.cfg"
      - "corpus/${vars.recipe}/synthetic/manifest.json"
    outputs:
      - "training/${vars.recipe}/student/model-best/meta.json"
    no_skip: true

  - name: evaluate
    help: "Score teacher, baseline and student on the test set"
    script:
      - >-
        python -m spacy_tbap step evaluate --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "training/${vars.recipe}/teacher/model-best/meta.json"
      - "training/${vars.recipe}/baseline/model-best/meta.json"
      - "training/${vars.recipe}/student/model-best/meta.json"
    outputs:
      - "metrics/${vars.recipe}/teacher.json"
      - "metrics/${vars.recipe}/baseline.json"
      - "metrics/${vars.recipe}/student.json"
    no_skip: true

  - name: package
    help: "Check that the production output is unchanged, and build the student's wheel"
    script:
      - >-
        python -m spacy_tbap step package --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "metrics/${vars.recipe}/student.json"
    outputs:
      - "packages/${vars.recipe}"
    no_skip: true

  - name: report
    help: "Write one page on whether to ship the student"
    script:
      - >-
        python -m spacy_tbap step report --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "packages/${vars.recipe}"
    outputs:
      - "metrics/${vars.recipe}/report.html"
    no_skip: true

  - name: install
    help: "Install the wheel, and show the scores"
    script:
      - >-
        python -m spacy_tbap step install --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "packages/${vars.recipe}"
    no_skip: true

  - name: curve
    help: "Train students on growing parts of the synthetic corpus"
    script:
      - >-
        python -m spacy_tbap step curve --recipe "${vars.recipe}" --recipes "${vars.recipes}"
        --gpu-id ${vars.gpu_id}
    deps:
      - "corpus/${vars.recipe}/synthetic/manifest.json"
    outputs:
      - "metrics/${vars.recipe}/scaling.json"
    no_skip: true

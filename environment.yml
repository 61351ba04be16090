# conda env create -f environment.yml    (from this folder; mamba and micromamba work too)
# For an NVIDIA GPU, write pytorch-gpu in place of pytorch-cpu.
name: batching-workbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - transformers>=5.17,<6
  - tokenizers>=0.22,<1,!=0.23.1,!=0.23.2
  - accelerate>=1.1,<2
  - cloudpickle>=3,<4
  - datasets>=4,<6
  - ipywidgets>=8.1,<9
  - jupyterlab>=4.2,<5
  - jupytext>=1.16,<2
  - matplotlib-base>=3.9,<4
  - nbval=0.11
  - tqdm
  - pip
  - pip:
      - -e .

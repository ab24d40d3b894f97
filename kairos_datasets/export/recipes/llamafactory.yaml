# The recipe of the Kairos paper (Ming et al., arXiv:2609.08755), for four GPUs.
# In this folder: FORCE_TORCHRUN=1 llamafactory-cli train llamafactory.yaml
model_name_or_path: Qwen/Qwen2.5-VL-7B-Instruct
template: qwen2_vl
video_max_pixels: 176400
stage: sft
do_train: true
finetuning_type: lora
lora_rank: 32
lora_alpha: 64
lora_target: q_proj,k_proj,v_proj,o_proj,gate_proj,up_proj,down_proj
freeze_vision_tower: true
freeze_multi_modal_projector: false
# The projector has none of the layers above, so it is trained in full.
additional_target: visual.merger
deepspeed: zero3.json
dataset_dir: .
dataset: kairos
cutoff_len: 16384
per_device_train_batch_size: 1
gradient_accumulation_steps: 8
learning_rate: 1.0e-4
lr_scheduler_type: cosine
warmup_ratio: 0.03
weight_decay: 0.01
num_train_epochs: 1.0
bf16: true
output_dir: lora
logging_steps: 10

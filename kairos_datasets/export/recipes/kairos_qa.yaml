# lmms-eval --include_path THIS_FOLDER --tasks kairos_qa --model MODEL
# Not plain "kairos", which lmms-eval would take for the folder of that name.
task: kairos_qa
dataset_path: json
dataset_kwargs:
  data_files:
    test: questions.jsonl
test_split: test
output_type: generate_until
cluster_key: source
doc_to_visual: !function kairos_task.doc_to_visual
doc_to_text: !function kairos_task.doc_to_text
doc_to_target: answer
process_results: !function kairos_task.process_results
generation_kwargs:
  max_new_tokens: 256
  temperature: 0
  do_sample: false
metric_list:
  - metric: accuracy
    aggregation: mean
    higher_is_better: true
metadata:
  version: 1

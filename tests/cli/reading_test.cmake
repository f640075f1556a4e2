# All the rows of a table come from one window and one reading of the file.
include(${CMAKE_CURRENT_LIST_DIR}/checks.cmake)

# A copy of the demo model whose config has one more key.
function(copy_model name key value)
  file(REMOVE_RECURSE ${name})
  file(COPY ${MODEL}/ DESTINATION ${name} NO_SOURCE_PERMISSIONS)
  file(READ ${name}/config.json config)
  string(JSON config SET "${config}" ${key} ${value})
  file(WRITE ${name}/config.json "${config}")
endfunction()

copy_model(short block_size 4)
copy_model(long max_seq_len 8)
copy_model(bare context_length 16)
file(REMOVE bare/tokenizer.json)
file(WRITE ids.txt "97 110 100 32 115 97 105 100 32 116 111 32 104 101 114")
set(untimed --prompt 0 --generate 0)

gyre(score ${MODEL} ids.txt --ids --window 4 --json)
string(JSON in_fours GET "${out}" perplexity)
gyre(score short ids.txt --ids --json)
expect_number(4 4 window)
expect_number(${in_fours} ${in_fours} perplexity)
gyre(routing long ids.txt --ids --json)
expect_number(8 8 window)
gyre(score short ids.txt --ids --window 5)
expect_match("${err}" "window of 5 is longer than the context of short, which is 4")

gyre(compare long short ${MODEL} --file ids.txt --ids ${untimed} --json)
expect_number(4 4 window)
foreach(row 0 1 2)
  expect_number(${in_fours} ${in_fours} models ${row} perplexity)
endforeach()

gyre(compare long bare --file ids.txt ${untimed} --json)
expect_match("${out}" [["read_as": "ids"]])
expect_number(15 15 models 0 tokens)
expect_number(15 15 models 1 tokens)

if(HAS_TEXT)
  file(WRITE text.txt "and said to her")
  refuses(1 "must hold token ids, as bare has no tokenizer.json" compare long bare --file text.txt ${untimed})
  gyre(compare long short --file text.txt ${untimed})
  expect_match("${out}" "bits per byte.* ± .*Read as text, in windows of 4 tokens[.]")

  # A token is a byte here, and the first is not predicted.
  gyre(score short text.txt --json)
  expect_number(14 14 bytes)
  expect_number(0.001 2 loss_error)
  expect_number(1 8 bits_per_byte)
endif()

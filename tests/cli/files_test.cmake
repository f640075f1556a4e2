# No output replaces an input, a file appears whole or not at all, and a failed read or write is an error.
include(${CMAKE_CURRENT_LIST_DIR}/checks.cmake)

function(expect_same_files left right)
  file(SHA256 ${left} left_hash)
  file(SHA256 ${right} right_hash)
  expect_equal(${left_hash} ${right_hash})
endfunction()

file(GLOB leftovers * .*)
file(REMOVE_RECURSE model ${leftovers})
file(COPY ${MODEL}/ DESTINATION model NO_SOURCE_PERMISSIONS)
file(WRITE ids.txt "97 110 100")
file(WRITE request.json [=[{"input_ids": [[1, 2]]}]=])
set(draw routing model ids.txt --ids --svg)

refuses(1 "would replace the input" ${draw} ./ids.txt)
refuses(1 "would replace the input" forward model request.json --save request.json)
foreach(name config.json model.safetensors tokenizer.json)
  refuses(1 "would replace a file of the model" ${draw} model/${name})
  refuses(1 "would replace a file of the model" forward model/model.safetensors request.json --save model/../model/${name})
  expect_same_files(model/${name} ${MODEL}/${name})
endforeach()
refuses(1 "cannot write nowhere/load.svg: No such" ${draw} nowhere/load.svg)
refuses(1 "cannot write model: Is a directory" ${draw} model)
gyre(${draw} model/load.svg)
gyre(${draw} model/load.svg)  # its own earlier picture is no input

if(NOT CMAKE_HOST_LINUX)
  return()
endif()

file(CREATE_LINK ids.txt soft.svg SYMBOLIC)
file(CREATE_LINK model/config.json hard.svg)
file(RENAME model/model.safetensors blob)  # as in Hugging Face's cache
file(CREATE_LINK ../blob model/model.safetensors SYMBOLIC)
foreach(name soft.svg hard.svg blob)
  refuses(1 "would replace" ${draw} ${name})
endforeach()
refuses(1 "would replace the input, standard input" routing model - --ids --svg ids.txt INPUT_FILE ids.txt)

file(CREATE_LINK picture.svg link.svg SYMBOLIC)
gyre(${draw} link.svg)
expect_same_files(picture.svg model/load.svg)

# Runs gyre as "$@" of a shell command, and expects it to fail with this message.
function(fails_in_shell command pattern)
  execute_process(COMMAND sh -c "${command}" sh ${EMULATOR} ${GYRE} ${ARGN} RESULT_VARIABLE code ERROR_VARIABLE err)
  expect_match("${code}: ${err}" "^1: .*${pattern}")
endfunction()

foreach(name picture.svg new.svg)
  fails_in_shell([[trap '' XFSZ && ulimit -f 1 && "$@"]] "cannot write ${name}: File too large" ${draw} ${name})
endforeach()
expect_same_files(picture.svg model/load.svg)
file(GLOB leftovers new.svg .*)
expect_equal("${leftovers}" "")

foreach(arguments --help --version "score;--help" "inspect;model" "forward;model;request.json")
  fails_in_shell([["$@" >/dev/full]] "cannot write to standard output" ${arguments})
endforeach()
fails_in_shell([["$@" <model]] "cannot read standard input" score model - --ids)
if(HAS_TEXT)
  fails_in_shell([["$@" <model]] "cannot read standard input" tokenize model -)
  fails_in_shell([["$@" <model]] "cannot read standard input" generate model)
  fails_in_shell([["$@" >/dev/full]] "cannot write to standard output" generate model --prompt a --max-tokens 2)
endif()

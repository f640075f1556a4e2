include(${CMAKE_CURRENT_LIST_DIR}/checks.cmake)
if(NOT HAS_TEXT)
  return()
endif()

# A folder without weights.
file(COPY ${MODEL}/tokenizer.json DESTINATION templated)
file(WRITE templated/chat_template.jinja
  "{{ messages[0].content }}{{ tools | tojson if tools }}{{ mood }}{{ '>' if add_generation_prompt }}")
file(WRITE render.json [[{"messages": [{"role": "user", "content": "é"}], "add_generation_prompt": true}]])
gyre(render templated render.json)
expect_equal("${out}" "{\"text\":\"é>\",\"ids\":[195,169,62]}\n")

file(WRITE render.json [[{"messages": [{"role": "user"}], "tools": [{"z": 1.0, "a": 2}], "variables": {"mood": "!"}}]])
gyre(render templated - INPUT_FILE render.json)
string(JSON text GET "${out}" text)
expect_equal("${text}" [=[[{"z": 1.0, "a": 2}]!]=])

file(WRITE render.json [[{"messages": [{"role": "user"}], "mood": "!"}]])
refuses(1 "unknown key \"mood\"" render templated render.json)
file(WRITE render.json "{}")
refuses(1 "messages is missing" render templated render.json)
file(REMOVE templated/chat_template.jinja)
refuses(1 "no chat template" render templated render.json)

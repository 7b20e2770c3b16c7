# Writes a C header with a voice's sample rate, its scales and the id of each phoneme.
function(write_voice_settings json_file header)
  file(READ "${json_file}" json)
  string(JSON rate GET "${json}" audio sample_rate)
  foreach(name noise_scale length_scale noise_w)
    string(JSON value GET "${json}" inference ${name})
    string(APPEND scales "(float)${value}, ")
  endforeach()

  string(JSON map GET "${json}" phoneme_id_map)
  string(JSON count LENGTH "${map}")
  foreach(number RANGE 1 ${count})
    math(EXPR position "${number} - 1")
    string(JSON symbol MEMBER "${map}" ${position})
    string(JSON id GET "${map}" "${symbol}" 0)
    string(HEX "${symbol}" bytes)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${bytes}")
    string(APPEND phonemes "{\"${escaped}\", ${id}}, ")
  endforeach()

  file(GENERATE OUTPUT "${header}" CONTENT
       "#define VOICE_RATE ${rate}\n#define VOICE_SCALES ${scales}\n#define VOICE_PHONEMES ${phonemes}\n")
endfunction()

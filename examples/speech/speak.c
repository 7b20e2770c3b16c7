// Speaks phonemes into a .wav file. `espeak-ng -q --ipa "Hello world"` gives the phonemes of a text.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "voice.h"
#include "voice_settings.h"

static const struct {
  const char* symbol;
  int64_t id;
} phonemes[] = {VOICE_PHONEMES};

// Piper wants a pause after the start and after each phoneme.
enum { pause_id = 0, start_id = 1, end_id = 2 };

// Gives the number of ids, or 0 if the voice lacks a phoneme.
static int64_t to_ids(const char* text, int64_t* ids) {
  const size_t known = sizeof phonemes / sizeof phonemes[0];
  int64_t count = 0;
  ids[count++] = start_id;
  ids[count++] = pause_id;
  while (*text) {
    size_t i = 0;
    while (i < known && strncmp(text, phonemes[i].symbol, strlen(phonemes[i].symbol)) != 0) ++i;
    if (i == known) {
      fprintf(stderr, "the voice has no phoneme for the start of \"%s\"\n", text);
      return 0;
    }
    ids[count++] = phonemes[i].id;
    ids[count++] = pause_id;
    text += strlen(phonemes[i].symbol);
  }
  ids[count++] = end_id;
  return count;
}

static void put_number(FILE* file, uint32_t value, int bytes) {
  for (; bytes > 0; --bytes, value /= 256) fputc((int)(value % 256), file);
}

// One channel of 16 bits.
static bool write_wav(const char* path, const float* samples, uint32_t count) {
  FILE* file = fopen(path, "wb");
  if (!file) return false;
  fputs("RIFF", file);
  put_number(file, 36 + 2 * count, 4);
  fputs("WAVEfmt ", file);
  const uint32_t format[][2] = {{16, 4}, {1, 2}, {1, 2}, {VOICE_RATE, 4}, {2 * VOICE_RATE, 4},
                                {2, 2},  {16, 2}};
  for (size_t i = 0; i < sizeof format / sizeof format[0]; ++i)
    put_number(file, format[i][0], (int)format[i][1]);
  fputs("data", file);
  put_number(file, 2 * count, 4);
  for (uint32_t i = 0; i < count; ++i)
    put_number(file, (uint32_t)lrintf(fmaxf(-1, fminf(samples[i], 1)) * 32767), 2);
  const bool failed = ferror(file) != 0;
  return fclose(file) == 0 && !failed;
}

static bool speak(const int64_t* ids, int64_t count, const char* path) {
  const float scales[] = {VOICE_SCALES};
  // Only the model knows how long the sound is, so the call allocates it: [1, 1, 1, samples].
  pf_result sound = {0};
  const pf_status status = voice_run(&(voice_dims){.phonemes = count}, &(voice_inputs){ids, &count, scales},
                                     &(voice_outputs){&sound}, NULL);
  if (status != PF_OK) {
    fprintf(stderr, "%s\n", pf_status_message(status));
    free(sound.data);
    return false;
  }
  const bool written = write_wav(path, sound.data, (uint32_t)sound.shape[3]);
  free(sound.data);
  if (written) {
    printf("wrote %.2f s to %s\n", (double)sound.shape[3] / VOICE_RATE, path);
  } else {
    perror(path);
  }
  return written;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s PHONEMES FILE.wav\n", argv[0]);
    return 2;
  }
  int64_t* ids = calloc(2 * strlen(argv[1]) + 3, sizeof *ids);
  const int64_t count = ids ? to_ids(argv[1], ids) : 0;
  const bool spoke = count > 0 && speak(ids, count, argv[2]);
  free(ids);
  return spoke ? 0 : 1;
}

// Draws a fractal, turns it into a cartoon, and writes that as a PPM file.
#include <stdio.h>

#include "cartoon.h"
#include "fractal.h"

enum { height = 600, width = 800 };
static uint8_t picture[height * width * 3], inked[height * width * 3];

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "cartoon.ppm";
  pf_status status = fractal_run(&(fractal_dims){.h = height, .w = width, .steps = 100}, NULL,
                                 &(fractal_outputs){picture}, NULL);
  if (status == PF_OK)
    status = cartoon_run(&(cartoon_dims){.h = height, .w = width}, &(cartoon_inputs){picture},
                         &(cartoon_outputs){inked}, NULL);
  if (status != PF_OK) {
    fprintf(stderr, "%s\n", pf_status_message(status));
    return 1;
  }

  FILE* file = fopen(path, "wb");
  if (!file) {
    perror(path);
    return 1;
  }
  fprintf(file, "P6\n%d %d\n255\n", width, height);
  const size_t written = fwrite(inked, sizeof inked, 1, file);
  if (fclose(file) != 0 || written != 1) {
    perror(path);
    return 1;
  }
  printf("wrote %s\n", path);
}

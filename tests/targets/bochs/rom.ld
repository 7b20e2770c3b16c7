SECTIONS {
  . = 0xf0000;
  .text : { *(.boot) *(.text*) *(.rodata*) . = 0xfff0; *(.reset) }
  .bss 0x10000 (NOLOAD) : { *(.bss*) }
  /DISCARD/ : { *(*) }
}

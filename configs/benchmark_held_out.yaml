# A last check of a finished estimator. Changing one after seeing these results spoils them.
designs:
  - held_out_1
  - held_out_2
  - held_out_3
  - held_out_4
  - held_out_5
  - held_out_6
  - held_out_7
  - held_out_8
replicates: 200
estimators: [dr]

# The materials behind the packaged weights, by provider. All are CC0 by their providers' terms.
# Validation is held out of train-set by name, and variants of one asset are in one set only.
version: 1
train-set:
  ambientCG: [
    Asphalt001, Asphalt003, Asphalt010, Asphalt019, Asphalt021, Bark001, Bark004, Bark006, Bark012, Bark014, Bricks001,
    Bricks006, Bricks008, Bricks010, Bricks019, Bricks024, Bricks025, Bricks036, Bricks037, Bricks057, Bricks059,
    Bricks066, Bricks070, Bricks072, Bricks075A, Bricks076B, Cardboard002, Carpet005, Carpet006, Carpet008, Carpet012,
    Carpet013, Carpet015, Carpet016, Concrete002, Concrete003, Concrete004, Concrete005, Concrete012, Concrete015,
    Concrete020, Concrete022, Concrete034, Concrete035, Concrete036, Concrete040, Concrete041C, Concrete042A,
    Concrete042D, Concrete044A, Concrete044C, Concrete044D, CorrugatedSteel001, CorrugatedSteel002, CorrugatedSteel003,
    CorrugatedSteel005, CorrugatedSteel006A, DiamondPlate001, DiamondPlate008C, Fabric001, Fabric003, Fabric004,
    Fabric006, Fabric008, Fabric026, Fabric030, Fabric032, Fabric034, Fabric036, Fabric045, Fabric051, Fabric057,
    Fabric060, Fabric061, Fabric062, Fabric069, Fabric076, Facade005, Grass001, Grass002, Grass004, Grass005, Grass006,
    Gravel005, Gravel020, Gravel025, Gravel026, Gravel035, Ground001, Ground002, Ground005, Ground008, Ground027,
    Ground031, Ground034, Ground037, Ground050, Ground067, Ground080, Ice003, Leather003, Leather025, Leather028,
    Leather030, Leather033A, Leather033C, Leather034C, Leather036B, Leather037, Leather038, Marble001, Marble006,
    Marble008, Marble012, Marble017, Marble020, Marble021, Marble023, Metal001, Metal002, Metal003, Metal004, Metal005,
    Metal006, Metal007, Metal008, Metal010, Metal012, Metal028, Metal032, Metal034, Metal035, Metal042A, Metal045B,
    Metal046B, Metal048A, Metal053B, Metal053C, Metal055A, Metal061B, Metal063, MetalPlates003, MetalPlates004,
    MetalPlates009, MetalPlates013, MetalPlates014, Moss001, Moss004, OfficeCeiling001, Onyx010, Onyx011, Onyx013,
    Onyx015, Paint001, PaintedMetal006, PaintedMetal013, PaintedPlaster015, PaintedPlaster016, PaintedPlaster017,
    PaintedWood001, PaintedWood003, PaintedWood005, Paper005, PavingStones003, PavingStones010, PavingStones070,
    PavingStones081, PavingStones136, Planks004, Planks011, Planks020, Planks023A, Planks037A, Plaster002, Plastic001,
    Plastic005, Plastic008, Plastic010, Porcelain002, Road007, Rock001, Rock002, Rock006, Rock020, Rock022, Rock024,
    Rock028, Rock029, Rock030, Rock048, Rock050, Rock051, Rock058, Rocks011, Rocks025, RoofingTiles001, RoofingTiles003,
    RoofingTiles006, RoofingTiles010, Rope001, Rope002, Rust003, Rust004, Rust005, Snow003, Snow004, Snow006,
    Styrofoam004, Tiles001, Tiles002, Tiles022, Tiles024, Tiles026, Tiles027, Tiles031, Tiles033, Tiles034, Tiles035,
    Tiles036, Tiles042, Tiles044, Tiles048, Tiles052, Tiles053, Tiles058, Tiles065, Tiles074, Tiles093, Tiles107,
    Tiles132A, Wood003, Wood005, Wood006, Wood007, Wood013, Wood021, Wood026, Wood027, Wood028, Wood051, Wood055,
    Wood062, Wood066, Wood092, WoodFloor004, WoodFloor040, WoodFloor041, WoodFloor042, WoodFloor043, WoodFloor051,
    WoodSiding008, WoodSiding009
  ]
  Poly Haven: [
    asphalt_01, asphalt_02, beige_wall_001, brick_floor_003, brick_wall_08, broken_brick_wall, brown_leather,
    castle_wall_slates, clay_roof_tiles, coast_sand_05, coast_sand_rocks_02, concrete_tile_facade, concrete_wall_001,
    concrete_wall_008, coral_fort_wall_02, corrugated_iron, damaged_plaster, dark_wood, dark_wooden_planks,
    denmin_fabric_02, diagonal_parquet, fabric_pattern_07, floor_tiles_06, forrest_ground_01, granular_concrete,
    grey_roof_tiles, hexagonal_concrete_paving, japanese_stone_wall, leafy_grass, leather_white, long_white_tiles,
    marble_01, metal_plate_02, oak_veneer_01, painted_metal_shutter, painted_plaster_wall, patterned_cobblestone,
    plastered_stone_wall, plastered_wall_03, plywood, recycled_brick_floor, red_brick, red_brick_03, rock_06,
    rock_boulder_dry, rock_ground, rock_wall_10, rocks_ground_02, rocky_trail, rosewood_veneer1, rust_coarse_01,
    rusty_metal_05, sand_01, snow_field_aerial, sparse_grass, stone_floor, weathered_brown_planks, wood_floor_deck,
    wooden_garage_door, wooden_planks
  ]
  3dtextures.me: [
    Bark_Pine_003, Brick_Wall_017, Bricks_Terracotta_002, Concrete_016, Concrete_Column_001, Concrete_Wall_002,
    Concrete_Wall_005, Fabric_Knitted_004, Fabric_Mesh_001, Fabric_Rug_006, Fabric_polyester_001, Granite_001,
    Honeycomb_001, Leather_008, Leather_011, Leather_Armor_003, Leather_Padded_001, Leather_Padded_003,
    Metal_Pattern_004, Metal_Plate_047, Metal_Tiles_003, Plastic_Rough_001, Rocks_Hexagons_001, Rubber_Floor_001,
    Stone_Path_005, Stylized_Bricks_001, Stylized_Sci-fi_Wall_001, Stylized_Stone_Floor_001, Terracota_Tiles_003,
    Terrazzo_Tiles_001, Wall_Stone_015, Wood_022, Wood_023, Wood_024, Wood_Herringbone_Tiles_001, Wood_Wall_003
  ]
  cgbookcase: [
    Bark_01, Bark_02, Bark_03, Bark_04, Bark_06, Grass_01, Mossy_bark_03, cgbookcase_Rock_01
  ]
test-set:
  ambientCG: [
    Asphalt006, Bricks038, Bricks082A, Concrete031, Ground013, Ground076, Metal033, Metal038, Metal041C, Onyx003,
    PaintedPlaster014, PavingStones013, Plastic013A, Rock053, Wood049, Wood052, WoodFloor052
  ]
  Poly Haven: [
    dirty_carpet, floor_tiles_02, rock_01
  ]
  3dtextures.me: [
    Marble_Tiles_001, Stone_Tiles_004
  ]
  cgbookcase: [
    Mossy_bark_01
  ]

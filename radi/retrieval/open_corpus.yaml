# What `radi setup corpus` fetches (`files`) and makes (`parts`), with SHA-256 checksums.
# The order matters: of sentences that are alike, the first is kept.

- name: Flickr30k captions
  makers: Peter Young, Alice Lai, Micah Hodosh and Julia Hockenmaier, as published in Multi30K
    by Desmond Elliott, Stella Frank, Khalil Sima'an and Lucia Specia
  licence: non-commercial research and education only
  repository: multi30k/dataset
  commit: a3d2e0d26b56f3846f66a952536ffed4e401d05a
  parts:
    flickr30k:
      lines: 154479
      sha256: 021936928ce5314e36610adceab59b81791aca1131696532dd2cd30ab1adab6f
  files:
    data/task2/raw/train.1.en.gz: a0e057f07a9733199c0d755d77f6d583dc6f40a3180734b1130a216e2fdf3a3b
    data/task2/raw/train.2.en.gz: d79dd70a9eafb2d1fe40151621278c4ae69b3c148c5052a53d7c7a41bf3ba023
    data/task2/raw/train.3.en.gz: 86e16fdcc699bcb6bca0f87c3cf1051f7de5ee3674dd588cedc5200194282749
    data/task2/raw/train.4.en.gz: 3771b84e010ad6197806d2a1188cb07c12149e3e0d178dd5966dee5763733686
    data/task2/raw/train.5.en.gz: 73988689307fe836994eae59735dc840c15da9775455fa76e6ed22606a042a91
    data/task2/raw/val.1.en.gz: 4ce8f8ffbef4a1c066e3f35a5ffc764666c26c318a733d9bdc6349577f1c6f9c
    data/task2/raw/val.2.en.gz: 4103944d652127e5af33ba2761d71cb6c0e1509c1a67d4387dc67ad768cfb752
    data/task2/raw/val.3.en.gz: 6ecd848713d98faa9c6db2e9e457a778335358e6e3a4743cf4e929a0516e399a
    data/task2/raw/val.4.en.gz: bfab4f0cbdac6233f206bbbfbd324dc02b258e291c3f410a69f9884171008788
    data/task2/raw/val.5.en.gz: 4b6a6541b7b58d545eff7feead4187aeb0439a7178a7bed6951121e0ecbaee66
    data/task2/raw/test_2016.1.en.gz: bf64274c8e1f73ba57d47409f707a640b3874a06e7e83adfb5a6d4c055bc6b29
    data/task2/raw/test_2016.2.en.gz: 36c12dac199e336e74ebe91c5240a1c6cefce7af2a3f3a2054d184947932bc3c
    data/task2/raw/test_2016.3.en.gz: 2188662d22b01c5ecf7ae6a7c003b45fc83c510d34999c2340078e75088b0f1f
    data/task2/raw/test_2016.4.en.gz: dcb6a0ad2ae40f54a1f9e9f20d3146c7f0a662feece2e78d2d511667bf229f08
    data/task2/raw/test_2016.5.en.gz: 60e31317f0d960aed273d8ec527411935fb1ff3dee2c9cc9572259739ff193c0

- name: ComVE
  makers: Cunxiang Wang, Shuailong Liang, Yili Jin, Yilong Wang, Xiaodan Zhu and Yue Zhang
  licence: CC BY-SA 4.0
  repository: wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation
  commit: c55b1a9e6cb66997675f85073e17a9522cf38c2c
  parts:
    comve:
      lines: 11797
      sha256: c0de710f6bb5121649527123f3b43c6368ecd2000246e68708f227dfe2c0ae0e
  files:
    ALL data/train.csv: a850e53f066697943220a5e2a01c732f929833717f7af9982b0ec81835ed19f8
    ALL data/dev.csv: d99a489427084e0cdaf77d73fcf8589385040658e613d9ddeb6f7b85248e9302
    ALL data/test.csv: 484a8b0d65766146bb67485feb6a61be8ef235c001917175bd4a1b898f80bbce

- name: e-CARE
  makers: Li Du, Xiao Ding, Kai Xiong, Ting Liu and Bing Qin
  licence: MIT, copyright 2022 HIT-SCIR
  repository: Waste-Wood/e-CARE
  commit: c3b52648adcc919303a297a377811e24d703e197
  parts:
    ecare:
      lines: 42650
      sha256: 5d77e1240bcce42882609f664bfbf062f45576b3cd5a35cce3bf5785a7e4d09f
  files:
    dataset/Explanation_Generation/train.jsonl: 6308536faa27a1bba0798c6480da23821d4ad4c0e4cd194a0e32d88529cb1d6a
    dataset/Explanation_Generation/dev.jsonl: 3b5739fb728ab4dd10ebff342b3690a5fa58254bfa75ff5bbc519db2df77a0b2

- name: Open English Wordnet
  makers: the Open English Wordnet team, derived from Princeton WordNet
  licence: CC BY 4.0 and the WordNet License
  repository: globalwordnet/english-wordnet
  commit: d94538ad0df3d7a4c77837bde6af69d7a6592c32
  parts:
    wordnet_examples:
      lines: 44209
      sha256: 8f32ed186d81e0b95cfdd88db455773fa366e6715fad8097e177731d85c27349
    wordnet_glosses:
      lines: 107298
      sha256: e78b9534f852372cf551bf70f9fd6c206b2fbf68e2a5dfb24bed19a516f78755
  files:
    src/yaml/adj.all.yaml: 7d9e5be1ecbb10c3047a1cac9410cc5a2fbc5d1e3c46fbc435c5dabbc6c1c994
    src/yaml/adj.pert.yaml: 020c569719e9b5b10501fa454d556c90db5f48578bc8605ddc520af1edee1e1f
    src/yaml/adj.ppl.yaml: 1d01d4de301407c7bf1dcbde1c02e01ad22fef1a9be086d3812afeddf162f684
    src/yaml/adv.all.yaml: 9d92cbcb348927c16baa2246b6a389fc6ed9833892a78287bcf5b387ea11f44b
    src/yaml/noun.Tops.yaml: 2a082f37969c4ae0ef3590b31f73c05d915aba7ffdc1242e54a061bf8f9a9301
    src/yaml/noun.act.yaml: c5ea061734ae4687ca1505e32e75f61936ec84c2a05eaa751f451702c8699291
    src/yaml/noun.animal.yaml: dcad7056f6615a0575a6a72a9dd1ad9bf03fe742039b0ea38be25c38a4f08f1d
    src/yaml/noun.artifact.yaml: 29873f01b589096f73d48d73f4e6877ffc6f633e8b025a3806eb1f60a95a6cae
    src/yaml/noun.attribute.yaml: d827a1494144bc96ef6e973cac0b2ccc8980d1a192622c44fa46ed08f4db6157
    src/yaml/noun.body.yaml: 0d55c9384b12b1b102630a8dbf53c4aded7d4109fe6fe9058f11aa3c75d3b3d7
    src/yaml/noun.cognition.yaml: eed8353e69e0a9073d2b3a2918119c94bff04e878d4af15e375cefd0f606d9a6
    src/yaml/noun.communication.yaml: 7053932585a7e05d38a2b04139e17800bca7fed8049e1e9f3f8e478a2734c23e
    src/yaml/noun.event.yaml: c56af56ed053eebaa915332a163b7eafd4f78a4bb653b6a855b90aaddf239ea3
    src/yaml/noun.feeling.yaml: d724dae673d897e92a80cf9707a70b0cb240ff247bc34742b9810cb927b20321
    src/yaml/noun.food.yaml: e374e23600a13cbfe76c6ea583186bfe80995f4e3502c9aaf0f90ab007b891b7
    src/yaml/noun.group.yaml: 4c5052b8dd31f1924f46899e8789d6fa916637d1451113c39ccded95c9d80a4e
    src/yaml/noun.location.yaml: 0c8d039af2cb402d29adeb9d2ef9dc9c17bfc8395f36d398d9635d61378c0309
    src/yaml/noun.motive.yaml: dfd14947d951ae0979831bae3ee623cc149bcccec8b2da3dd1cf703b148ad707
    src/yaml/noun.object.yaml: 52351adcad28a13686080448a6d232148bb6f399426b0b9c9734aee12e8affd8
    src/yaml/noun.person.yaml: 7d2ce4bebd1cc762a5d4f4d6cf7aee228e5c795ed07263d575fea0b820780c48
    src/yaml/noun.phenomenon.yaml: 9cf0fce44885a8a4382424b5068dc9e9c867fa5d88296233a5322360630f80d3
    src/yaml/noun.plant.yaml: 69671bcf9de09e39cb46b5fafec69233278d17f4b4dbe093fb57d3deacc6a283
    src/yaml/noun.possession.yaml: 45bddb173490da62d868572ee1bc077f7f86b943d83fbadfd472aac4df8ebd1e
    src/yaml/noun.process.yaml: fb9458286c21cf28fd1db2ce06cbba8124e9eb6e6504ae5d1ebadd5da1ed9271
    src/yaml/noun.quantity.yaml: 7ee10508243f6b88938a638064d2baa341b2944dc72ddafac2417ff04eb23c29
    src/yaml/noun.relation.yaml: 4be123e8ef3a971ca5eb76e3a3b1e62c2b53b5c269d7d74817b74450c7e4df24
    src/yaml/noun.shape.yaml: 376059c0b62e14395a91ea0f50ac17b93021c0d2b6a6795329eb3832f624761a
    src/yaml/noun.state.yaml: 3cb8cebbf3f812229c085d3f61608c3cca4e97a5c69e9bebb9c3e546a8411312
    src/yaml/noun.substance.yaml: 5b7e47570a15012e7a43430a56a218a1ac7be81913bb094143a39b40387ed62f
    src/yaml/noun.time.yaml: d1bba4e668251c117cd0a9d82e32b74f26d0cb46075ab6f3a4a5b177138570bc
    src/yaml/verb.body.yaml: 6e085e60a4527222f9a96e27e082e0e282ca790af8a38bc4a45c9addbefb0fc6
    src/yaml/verb.change.yaml: 126bb92adc1be69c4cf33e9ac1a5a492f6785971d23c527f5d8e0db51a980702
    src/yaml/verb.cognition.yaml: f8908eedf07920a8489aa2462ce2ec7a83c0ecff1fb48f4456aec100f8c97d37
    src/yaml/verb.communication.yaml: 04a1531082705497ab51316d54dec360273ea896b195dfd2143b99d08d327541
    src/yaml/verb.competition.yaml: 3bdd97919eddbcf4493999d46b981fe4be088beb3a06e49fd1f95de82f91d824
    src/yaml/verb.consumption.yaml: 005042d49b86fd740ec776144b9bfff4e5236c4f856bc89d2cd8b810d0755b07
    src/yaml/verb.contact.yaml: 379ce11e6877c4c87adc1219bc41cf1bb0d31fb5b64fdb294b1b48140b858041
    src/yaml/verb.creation.yaml: 50824d97ffdcecae07f9269f6422f3b781d3a97fb28ec668da0a4a8865dbcd56
    src/yaml/verb.emotion.yaml: 84f5ff45f040634682982263ae314c3bf3673d3031709ac9ba51660cde547ab2
    src/yaml/verb.motion.yaml: 29f0859977bede750239f911afb356885b50597afe9e161e2fc3f584ad86f095
    src/yaml/verb.perception.yaml: 405bc502fd98b268d8c9326567b7935f246415e29fb47c522140892a674a82d3
    src/yaml/verb.possession.yaml: 8a614afadc3f2f8ca7fa62447e60a583e901fbf54caf6c96c3d43e7d5ea2a861
    src/yaml/verb.social.yaml: d0bc7620c30305592d0f8cf77e4119ab1cf12fcee93f4269341df017acdb4895
    src/yaml/verb.stative.yaml: 04a7c3cc3f4d3b1585b11fa00c6574f4162063328f5f652b867e3a48ff35d346
    src/yaml/verb.weather.yaml: 50853e0c2c60dae522b6e078cb39fa226d8026f8a7b350f0efe172ce6f9b3b47

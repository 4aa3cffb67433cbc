// Selectors, and what each says of one device. The agreement test holds kube-scheduler to the same answers.
import { GPU, gpu, MEMORY, OF_GPU as G } from './manifests.js';

export const SUBJECT = gpu('gpu-0', 'NVIDIA H100 80GB HBM3', '80Gi', {
  attributes: {
    index: { int: 3 },
    nvlink: { bool: true },
    driverVersion: { version: '570.124.6' },
    firmware: { version: '1.0.0-rc.10+build.5' },
    'resource.kubernetes.io/pcieRoot': { string: 'pci0000:00' },
  },
});

const TRUE = [
  `device.driver == "${GPU}"`,
  `${G}.index == 3 && ${G}['index'] < 3.5 && ${G}.index == 3.0 && ${G}.index % 2 == 1 && -${G}.index == -3`,
  `${G}.nvlink`,
  `${G}.nvlink ? ${G}.index >= 3u : false`,
  `${G}.index in [1, 3] && !(${G}.productName in [1, 3]) && ${G}.index != 'three'`,
  `device.attributes['resource.kubernetes.io'].pcieRoot.startsWith('pci')`,
  `has(${G}.uuid) && !has(${G}.absent) && !has(device.attributes['other.example.com'].uuid)`,
  `'uuid' in ${G} && '${GPU}' in device.attributes && !('other.example.com' in device.attributes)`,
  `size(device.attributes['other.example.com']) == 0 && size(device.attributes) == 2`,
  `${G}.absent == 1 || true`,
  `${G}.?absent.orValue('none') == 'none' && ${G}[?'index'].hasValue() && ${G}.?index.value() == 3`,
  `${G}.?absent.or(optional.of(1)).value() == 1 && !optional.none().hasValue()`,
  `cel.bind(g, ${G}, g.index > 2 && has(g.uuid) && g.productName.contains('H100'))`,
  `${G}.productName.matches('(?i)^nvidia h[12]00') && matches(${G}.uuid, r'gpu-\\d$')`,
  `${G}.productName.find('[0-9]+GB') == '80GB' && ${G}.productName.find('x+') == ''`,
  `${G}.productName.findAll('[0-9]+') == ['100', '80', '3'] && 'a1b2'.findAll('[0-9]', 1) == ['1']`,
  `${G}.productName.lowerAscii().split(' ')[1] == 'h100' && ' a '.trim().upperAscii() == 'A'`,
  `${G}.productName.replace(' ', '-') == 'NVIDIA-H100-80GB-HBM3' && 'aaa'.replace('a', 'b', 2) == 'bba'`,
  `'ab'.replace('', '-') == '-a-b-' && 'ab'.replace('', '-', 1) == '-ab' && 'ab'.replace('a', 'c', 0) == 'ab'`,
  `${G}.uuid.charAt(0) == 'G' && ${G}.uuid.substring(4, 7) == 'gpu' && ${G}.uuid.indexOf('-') == 3`,
  `"it's" == '''it's''' // A comment.`,
  `int('3') == ${G}.index && string(${G}.index) + 'x' == '3x' && double(${G}.index) / 2.0 == 1.5`,
  `['A100', 'H100'].exists(m, ${G}.productName.contains(m)) && [1, 2].all(n, n < ${G}.index)`,
  `[1, 2, 3].filter(n, n > 1).map(n, n * 2) == [4, 6] && [1, 2].exists_one(n, n == 2)`,
  `${G}.exists(name, name == 'nvlink') && {'a': 1}['a'] == 1 && 'a' in {'a': 1}`,
  `${G}.exists(name, value, name == 'index' && value == 3) && [5, 6].all(at, n, n == at + 5)`,
  `[1, 2].isSorted() && [3, 1].min() == 1 && [3, 1].max() == 3 && [3, 1].sum() == 4 && [3, 1].indexOf(1) == 1`,
  `[1, 2].first().value() == 1 && [1, 2].last().value() == 2`,
  `sets.contains([1, 3], [3]) && sets.intersects(['a'], ['b', 'a']) && !sets.equivalent([1], [1, 2])`,
  `${MEMORY}.compareTo(quantity('80Gi')) == 0 && ${MEMORY} in [quantity('81920Mi')]`,
  `${MEMORY}.isGreaterThan(quantity('80G')) && ${MEMORY}.isLessThan(quantity('0.1Ti'))`,
  `${MEMORY}.sub(quantity('79Gi')).add(1).asInteger() == 1073741825 && quantity('500m').asApproximateFloat() == 0.5`,
  `isQuantity('1e3') && !isQuantity('1 Gi') && !quantity('1.5').isInteger() && sign(quantity('-1')) == -1`,
  `${G}.driverVersion.isGreaterThan(semver('570.99.0')) && ${G}.driverVersion == semver('570.124.6')`,
  `${G}.driverVersion.major() == 570 && ${G}.driverVersion.minor() == 124 && ${G}.driverVersion.patch() == 6`,
  `${G}.firmware.isLessThan(semver('1.0.0')) && ${G}.firmware.isGreaterThan(semver('1.0.0-rc.9'))`,
  `${G}.firmware.compareTo(semver('1.0.0-rc.10')) == 0 && semver('1.0.0-1').isLessThan(semver('1.0.0-a'))`,
  `!isSemver('1.2') && !isSemver('01.2.3') && isSemver('v1.02', true) && semver('v8', true) == semver('8.0.0')`,
  `${G}.driverVersion in [semver('570.124.6')]`,
];

const FALSE = [
  `${G}.index == '3'`,
  `${G}.absent == 1 && false`,
  `${G}.productName.matches('h100')`,
  `${MEMORY}.compareTo(quantity('81Gi')) >= 0`,
  `has(device.capacity['${GPU}'].cores)`,
  `has(${G}.constructor) || '__proto__' in ${G}`,
];

const ERRORS = [
  `${G}.absent == 1`,
  `device.attributes['other.example.com'].uuid == 'x'`,
  `device.capacity['${GPU}'].cores.isInteger()`,
  `${G}.index`,
  `${G}.productName > 3`,
  `${G}.index / 0 == 1`,
  `${G}.driverVersion == '570.124.6'`,
  `${G}.productName.isGreaterThan(semver('1.0.0'))`,
  `quantity(${G}.productName).isInteger()`,
  `${G}.uuid.matches(${G}.uuid + '(')`,
];

export const EXPRESSIONS = [
  ...TRUE.map((expression) => [expression, 'allocated']),
  ...FALSE.map((expression) => [expression, 'refused']),
  ...ERRORS.map((expression) => [expression, 'error']),
] as [string, 'allocated' | 'refused' | 'error'][];
